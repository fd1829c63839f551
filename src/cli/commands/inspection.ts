import { type Command, InvalidArgumentError, Option } from "commander";
import { jsonCommand, listCommand } from "../options.ts";

const lists = () => import("../handlers/lists.ts");
const history = () => import("../handlers/inspection/history.ts");

function parseStatus(value: string): number {
  if (/^\d{3}$/.test(value)) return Number(value);
  throw new InvalidArgumentError("It must be an HTTP status, such as 401.");
}

export function declareInspectionCommands(program: Command): void {
  jsonCommand(program, "explain", "say what happened about an issue, or why a definition did or did not act")
    .argument(
      "<id>",
      "an issue's or pull request's URL, acme/app#7, a definition, or the id of an event, delivery, run, wait or task",
    )
    .option("--definition <id>", "only this definition")
    .option("--all", "give the reason for every definition, however many there are")
    .action(async (id, options) => (await import("../handlers/inspection/explain.ts")).explainCommand(id, options));

  listCommand(program, "deliveries", "count the deliveries that gave no event, and list the recent ones")
    .option("--source <source>", "only those sent to /webhooks/<source>")
    .option("--status <status>", "only those answered with this HTTP status", parseStatus)
    .action(async (options) => (await lists()).deliveries(options));

  listCommand(
    program,
    "repositories",
    "list the git repositories that definitions come from, with their commits and problems",
  ).action(async (options) => (await lists()).repositories(options));

  jsonCommand(
    program,
    "backtest",
    "show what a draft would have done, and how that differs from the synced version; writes nothing",
  )
    .argument("[path...]", "definition files or folders (default: the definitions that are new or changed)")
    .option("--since <time>", "from this time, or this long ago", "30d")
    .option("--source <name>", "the source that the files belong to (default: found from their folder or git's origin)")
    .option("--context <file>", "a JSON file with the values of context sources, by name")
    .option("--server <url>", "ask a running service, and print Markdown; needs ACTIVITY_API_TOKEN with the read scope")
    .addOption(
      new Option("--format <format>", "markdown is for a pull request's comment")
        .choices(["text", "markdown"])
        .conflicts("json"),
    )
    .option("--show-private", "in Markdown, also show the examples that may come from private repositories")
    .action(async (paths, options) =>
      (await import("../handlers/backtest/backtest.ts")).backtestCommand(paths, options),
    );

  jsonCommand(program, "replay", "run stored events against today's definitions; no rule acts twice on an event")
    .argument("[id...]", "the ids of events or deliveries")
    .option("--since <time>", "all the events from this time, or this long ago, such as 2d")
    .option("--definition <id>", "only for this definition")
    .option("--dry-run", "only list the runs that it would start")
    .action(async (ids, options) => (await history()).replayCommand(ids, options));
}
