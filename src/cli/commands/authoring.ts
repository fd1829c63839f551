import { type Command, Option } from "commander";
import { jsonCommand, repeated } from "../options.ts";

const PATHS = "definition files or folders (default: all the configured folders)";

export function declareAuthoringCommands(program: Command): void {
  program
    .command("init")
    .description("make this folder a project, with an example definition; overwrites nothing")
    .action(async () => (await import("../handlers/authoring/init.ts")).init());

  const newCommand = program
    .command("new")
    .description("write a definition to start from, with a test")
    .argument("<id>", "its id, which is also the name of the file")
    .addOption(
      new Option("--event <type>", "run on this event type (default: forge.push)").conflicts(["cron", "every"]),
    )
    .addOption(new Option("--cron <expression>", 'run on a calendar, such as "0 9 * * MON"').conflicts("every"))
    .option("--every <duration>", "run at an interval, such as 12h")
    .addOption(new Option("--manual", "run by hand, with params").conflicts(["event", "cron", "every"]))
    .option("--dir <folder>", "where to put it", "activity-definitions")
    .action(async (id, options) => (await import("../handlers/authoring/new.ts")).newDefinition(id, options));
  newCommand
    .command("action")
    .description("write an action to start from, in ./actions or --dir")
    .argument("<name>", "its name, such as deploy.release")
    .addOption(
      new Option("--runner <type>", "how it runs").choices(["function", "command", "http"]).default("function"),
    )
    .action(async (name, { runner }) => {
      // It shares the --dir of `new`, but not its default.
      const dir = newCommand.getOptionValueSource("dir") === "cli" ? newCommand.getOptionValue("dir") : undefined;
      (await import("../handlers/authoring/new-action.ts")).newAction(name, runner, dir);
    });

  program
    .command("check")
    .description("find every problem in the definitions, with file and line")
    .argument("[path...]", PATHS)
    .addOption(new Option("--format <format>", "github gives annotations in a workflow").choices(["text", "github"]))
    .option("--server <url>", "check against a running service; needs ACTIVITY_API_TOKEN with the read scope")
    .option("--source <name>", "with --server: the source that the files belong to (default: found from git's origin)")
    .addOption(new Option("--json", "print JSON").conflicts("format"))
    .action(async (paths, options) => (await import("../handlers/authoring/check.ts")).check(paths, options));

  jsonCommand(program, "test", "run the test fences of the definitions")
    .argument("[path...]", PATHS)
    .action(async (paths, options) => (await import("../handlers/authoring/test.ts")).test(paths, options));

  jsonCommand(program, "simulate", "show what a delivery or an envelope would do, and why; writes nothing")
    .argument("<file>", "a delivery file or an event envelope, as JSON")
    .option("--definition <path>", "only this file or folder, as if it were active; may be repeated", repeated)
    .option("--context <file>", "a JSON file with the values of context sources, by name")
    .option("--source <name>", "take the file for the bare body of this source's webhook, or for its reply to a poll")
    .option("--forge <name>", "the tracker that it comes from, where you have named that")
    .option("--ask-model", "send each instruction's prompt to the model, and show what it proposes")
    .action(async (file, options) => (await import("../handlers/authoring/simulate.ts")).simulate(file, options));

  program
    .command("lsp")
    .description("run the language server for an editor, on standard input and output")
    .option("--stdio", "changes nothing; some editors pass it")
    // The protocol's library reads it from the arguments itself.
    .option("--clientProcessId <id>", "end when this process has gone")
    .action(async () => (await import("../handlers/authoring/lsp.ts")).lsp());
}
