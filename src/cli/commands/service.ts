import { Argument, type Command, InvalidArgumentError } from "commander";
import { CAPABILITY, CAPABILITY_RULE, EVERY_CAPABILITY } from "../../language/actions/capability.ts";
import { ROLES, type Role } from "../../roles.ts";
import { commaList, withJson } from "../options.ts";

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
    .description("migrate, sync and serve until stopped")
    .option("--roles <roles>", `serve only these, and do not sync: ${ROLES.join(",")}`, parseRoles)
    .option("--capabilities <names>", "run only the actions that need these: deploy,gpu or '*'", parseCapabilities)
    .option("--sync", "with --roles: sync all the same")
    .option("--watch", "sync again whenever a file is saved")
    .action(async (options) => (await import("../handlers/start.ts")).start(options));

  withJson(program.command("doctor"))
    .description("check the settings, the servers and the tokens, and say what to do")
    .action(async (options) => (await import("../handlers/doctor.ts")).doctor(options));

  withJson(program.command("sync-event-types"))
    .description("store the event types in Postgres")
    .option("--dry-run", "only show what would change")
    .option("--prune", "also remove those that were synced from another checkout")
    .action(async (options) => (await import("../handlers/sync.ts")).sync({ ...options, what: "event types" }));

  withJson(program.command("sync-activity-definitions"))
    .description("store the definitions, and all that they use, in Postgres and Temporal")
    .option("--dry-run", "only show what would change")
    .option("--prune", "also remove a whole folder's definitions, policy.yaml, and what another checkout has synced")
    .action(async (options) => (await import("../handlers/sync.ts")).sync({ ...options, what: "everything" }));

  withJson(program.command("send"))
    .description("sign a delivery file and post it to the running service")
    .argument("<file>", 'a file of the form {"headers": {…}, "body": "…"}')
    .action(async (file, options) => (await import("../handlers/send.ts")).send(file, options));

  withJson(program.command("connect"))
    .description("set up a forge's webhook, check the token, and prove that a delivery arrives")
    .addArgument(new Argument("<forge>", "gitea also stands for Forgejo").choices(["gitea", "github"]))
    .argument("<org>", "an organisation, a user, or one repository as owner/name")
    .option("--wait <seconds>", "how long the test delivery may take", Number, 20)
    .option("--remove", "remove the webhook, and stop catching up")
    .action(async (forge, name, options) => (await import("../handlers/connect.ts")).connect(forge, name, options));
}
