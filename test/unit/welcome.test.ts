import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { welcome } from "../../src/cli/handlers/welcome.ts";
import { packagePath } from "../../src/common/package-root.ts";
import { ROLES } from "../../src/config/roles.ts";
import { loadSettings } from "../../src/config/settings.ts";
import { folderWith } from "../support/definitions.ts";

afterEach(() => vi.unstubAllEnvs());

/** The command that `start` suggests in the checkout, while `activity-core` on the PATH is in `folder`. */
function suggestion(variables: Record<string, string>, folder?: string) {
  const empty = folderWith({});
  if (folder) {
    mkdirSync(join(empty, folder), { recursive: true });
    symlinkSync(packagePath("bin/activity-core.js"), join(empty, folder, "activity-core"));
  }
  vi.stubEnv("PATH", join(empty, folder ?? ""));
  for (const name of ["HOST", "PORT", "ACTIVITY_DATA_DIR"]) vi.stubEnv(name, "");
  const settings = { ...loadSettings(variables, empty), root: packagePath("") };
  return welcome({ settings, given: settings, roles: [...ROLES], sinks: [] })
    .trim()
    .split("\n")
    .at(-1)
    .trim();
}

const SEND = "send samples/repo-created.json";
const GITEA = { GITEA_URL: "https://git.example.com", GITEA_TOKEN: "token" };

test.each([
  ["the sample without a forge", {}, undefined, `bin/activity-core.js ${SEND}`],
  ["connect with a forge", GITEA, undefined, "bin/activity-core.js connect gitea YOUR-ORG"],
  ["the plain name once it is installed", {}, "bin", `activity-core ${SEND}`],
  ["the path under npx", {}, "node_modules/.bin", `bin/activity-core.js ${SEND}`],
])("start suggests %s", (_, variables, folder, line) => {
  expect(suggestion(variables, folder)).toBe(line);
});
