import { type Command, InvalidArgumentError } from "commander";
import { ROLES, type Role } from "../../config/roles.ts";
import { EVENT_SOURCES } from "../../event-sources/registry.ts";
import { CAPABILITY, CAPABILITY_RULE, EVERY_CAPABILITY } from "../../language/actions/capability.ts";
import { FORGE_NAMES } from "../../trackers/registry.ts";
import { ADVANCED, commaList, jsonCommand } from "../options.ts";

function parseRoles(value: string): Role[] {
  const names = commaList(value.toLowerCase());
  const roles = ROLES.filter((role) => names.includes(role));
  if (roles.length > 0 && roles.length === new Set(names).size) return roles;
  throw new InvalidArgumentError(`The roles are ${ROLES.join(", ")}.`);
}

function parseCapabilities(value: string): string[] {
  const names = [...new Set(commaList(value.toLowerCase()))];
  if (names.length > 0 && names.every((name) => name === EVERY_CAPABILITY || CAPABILITY.test(name))) return names;
  throw new InvalidArgumentError(`Give '*' in quotes, or names with commas between them: ${CAPABILITY_RULE}.`);
}

export function declareServiceCommands(program: Command): void {
  program
    .command("start")
    .description("sync the definitions, and run the service until it is stopped")
    .option("--watch", "sync again whenever a file is saved")
    .optionsGroup(ADVANCED)
    .option("--roles <roles>", `serve only these, and do not sync: ${ROLES.join(",")}`, parseRoles)
    .option("--capabilities <names>", "run only the actions that need these: deploy,gpu or '*'", parseCapabilities)
    .option("--sync", "with --roles: sync all the same")
    .action(async (options) => (await import("../handlers/start.ts")).start(options));

  jsonCommand(program, "doctor", "check the settings, the servers and the tokens, and say what to do").action(
    async (options) => (await import("../handlers/doctor.ts")).doctor(options),
  );

  // Not an alias, which `--help` would show and which would widen its first column.
  for (const name of ["sync", "sync-activity-definitions"]) {
    program
      .command(name, { hidden: name !== "sync" })
      .description("put the definitions, and all that they use, in force")
      .option("--json", "print JSON")
      .option("--dry-run", "only show what would change")
      .option("--prune", "also remove a whole folder's definitions, policy.yaml, and what another checkout has synced")
      .action(async (options) => (await import("../handlers/sync.ts")).sync({ ...options, what: "everything" }));
  }

  jsonCommand(program, "sync-event-types", "store the event types in Postgres")
    .option("--dry-run", "only show what would change")
    .option("--prune", "also remove those that were synced from another checkout")
    .action(async (options) => (await import("../handlers/sync.ts")).sync({ ...options, what: "event types" }));

  jsonCommand(program, "send", "sign a delivery file and post it to the running service")
    .argument("<file>", 'a file of the form {"headers": {…}, "body": "…"}')
    .optionsGroup(ADVANCED)
    .option("--forge <name>", "the tracker that it comes from, where you have named that")
    .action(async (file, options) => (await import("../handlers/send.ts")).send(file, options));

  const databases = EVENT_SOURCES.flatMap(({ connectsAs }) => connectsAs ?? []).join(", ");
  jsonCommand(program, "connect", "set up a forge's webhook or a table source, and prove that a delivery arrives")
    .argument(
      "<forge>",
      `${FORGE_NAMES.join(", ")} or a name from ISSUE_SINK; gitea also stands for Forgejo. Or ${databases}`,
    )
    .argument("<org>", `an organisation, a user, or one repository as owner/name. For ${databases}, a mapping's source`)
    .option("--wait <seconds>", "how long the test delivery may take", Number, 20)
    .option("--remove", "remove the webhook and stop catching up, or remove the triggers and the outbox")
    .optionsGroup(ADVANCED)
    .option("--print", `for ${databases}: only print the SQL`)
    .action(async (forge, name, options) =>
      (await import("../handlers/connect.ts")).connectCommand(forge, name, options),
    );
}
