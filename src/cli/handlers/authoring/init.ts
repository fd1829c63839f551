import { readFileSync } from "node:fs";
import { packagePath } from "../../../common/package-root.ts";
import { secretVariable } from "../../../language/events/sources.ts";
import { FORGE_NAMES, KINDS } from "../../../trackers/registry.ts";
import { linesOf } from "../../problems.ts";
import { writeNew } from "./write-new.ts";

const EXAMPLE = "activity-definitions/onboarding.md";
/** They hold secrets and data. */
const PRIVATE = [".env", ".activity-core"];

const ENV_EXAMPLE = `# Copy this file to .env, and set what you need. With nothing set, \`activity-core start\`
# runs its own servers, makes up its secrets and only records tasks.

${KINDS.flatMap((kind) => kind.envExample ?? []).join("\n\n")}

# Where it listens, and the address at which the forge reaches it.
#HOST=127.0.0.1
#PORT=8080
#PUBLIC_URL=https://activity.example.com

# The secrets of the webhooks and the token of the API.
${FORGE_NAMES.map((name) => `#${secretVariable(name)}=`).join("\n")}
#ACTIVITY_API_TOKEN=

# More folders of definitions, separated by colons.
#ACTIVITY_DEFINITION_DIRS=

# Servers of your own.
#DATABASE_URL=postgres://activity@localhost:5432/activity
#NATS_URL=nats://localhost:4222
#TEMPORAL_ADDRESS=localhost:7233
`;

export function init(): void {
  const files = {
    [EXAMPLE]: readFileSync(packagePath(EXAMPLE)),
    ".env.example": ENV_EXAMPLE,
    ".gitignore": `${[...PRIVATE, "*.dump", "node_modules"].join("\n")}\n`,
  };
  for (const [file, content] of Object.entries(files)) {
    console.log(writeNew(file, content) ? `created  ${file}` : `kept     ${file}`);
  }
  const ignored = linesOf(".gitignore").map((line) => line.trim().replace(/^\/|\/$/g, ""));
  const exposed = PRIVATE.filter((name) => !ignored.includes(name));
  if (exposed.length > 0) console.log(`\nAdd to your .gitignore, because secrets are kept there: ${exposed.join(" ")}`);
  console.log(
    "\nNext, put your forge's address and token in .env, as .env.example shows, and run `activity-core start`.",
  );
  console.log("Without them it also runs, and only records the issues that it would open.");
}
