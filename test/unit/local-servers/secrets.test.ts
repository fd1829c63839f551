import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { ensureSecrets, refuseShortToken } from "../../../src/local-servers/secrets.ts";
import { FORGE_NAMES } from "../../../src/trackers/registry.ts";
import { twoGiteas } from "../../support/named-trackers.ts";

let root: string;
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), "activity-secrets-"));
});
afterEach(() => rmSync(root, { recursive: true }));

const secretsWith = (variables = {}) => ensureSecrets(loadSettings(variables, root));

test("secrets are generated once, differ, and are kept from other users and from git", () => {
  const { variables, file } = secretsWith();
  expect(new Set(Object.values(variables)).size).toBe(FORGE_NAMES.length + 1);
  expect(readFileSync(file, "utf8")).toContain(`WEBHOOK_SECRET_GITEA=${variables.WEBHOOK_SECRET_GITEA}\n`);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readFileSync(join(root, ".activity-core/.gitignore"), "utf8")).toBe("*\n");
  expect(secretsWith().variables).toEqual(variables);
});

test("a setting wins, and is not written to the file", () => {
  const { variables, file } = secretsWith({ ACTIVITY_API_TOKEN: "chosen", WEBHOOK_SECRET_CI: "other" });
  expect(variables).toMatchObject({ ACTIVITY_API_TOKEN: "chosen", WEBHOOK_SECRET_CI: "other" });
  expect(readFileSync(file, "utf8")).not.toContain("chosen");
});

test("with every secret set, nothing is written", () => {
  const hooks = FORGE_NAMES.map((name) => [`WEBHOOK_SECRET_${name.toUpperCase()}`, name]);
  secretsWith({ ...Object.fromEntries(hooks), ACTIVITY_API_TOKEN: "c" });
  expect(existsSync(join(root, ".activity-core"))).toBe(false);
});

test("a file saved with a BOM, CRLF and quotes reads the same", () => {
  const text = '\uFEFFWEBHOOK_SECRET_GITEA=a\r\n\r\nWEBHOOK_SECRET_GITHUB="b"\r\nACTIVITY_API_TOKEN=c\r\n';
  writeFileSync(secretsWith().file, text);
  expect(secretsWith().variables).toMatchObject({
    WEBHOOK_SECRET_GITEA: "a",
    WEBHOOK_SECRET_GITHUB: "b",
    ACTIVITY_API_TOKEN: "c",
  });
});

test("a tracker that is added later gets a secret, and the others keep theirs", () => {
  const { variables, file } = secretsWith();
  writeFileSync(file, readFileSync(file, "utf8").trimEnd());
  const later = secretsWith(twoGiteas()).variables;
  expect(later).toMatchObject({ ...variables, WEBHOOK_SECRET_WORK: expect.stringMatching(/^\w{64}$/) });
  expect(later.WEBHOOK_SECRET_HOME).not.toBe(later.WEBHOOK_SECRET_WORK);
  expect(secretsWith(twoGiteas()).variables).toEqual(later);
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test("a data folder that cannot be made stops only a service that lacks a secret of its own trackers", () => {
  writeFileSync(join(root, "file"), "");
  const given = { ...twoGiteas(), ACTIVITY_DATA_DIR: "file/data", ACTIVITY_API_TOKEN: "a", WEBHOOK_SECRET_WORK: "b" };
  expect(() => secretsWith(given)).toThrow(/file.data/);
  expect(secretsWith({ ...given, WEBHOOK_SECRET_HOME: "c" }).variables.WEBHOOK_SECRET_GITEA).toBeUndefined();
});

test("an emptied secret is an error, never an unchecked webhook", () => {
  writeFileSync(secretsWith().file, "WEBHOOK_SECRET_GITEA=\n");
  expect(secretsWith).toThrow(/has no WEBHOOK_SECRET_GITEA/);
});

test("a token of under 16 characters is refused, also in the file of generated secrets", () => {
  const check = (ACTIVITY_API_TOKEN?: string) => () => refuseShortToken(loadSettings({ ACTIVITY_API_TOKEN }, root));
  for (const short of ["abc", "s".repeat(15), `abc${" ".repeat(20)}`, " ", "😀".repeat(8)]) {
    expect(check(short)).toThrow("ACTIVITY_API_TOKEN must have at least 16 characters");
  }
  expect(check("l".repeat(16))).not.toThrow();
  const { file } = secretsWith();
  expect(check()).not.toThrow();
  writeFileSync(file, "ACTIVITY_API_TOKEN=abc\n");
  expect(check()).toThrow(/in .*secrets\.env must have/);
});
