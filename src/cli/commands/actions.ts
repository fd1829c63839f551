import { type Command, Option } from "commander";
import { withPaging } from "../options.ts";

export function declareActionCommands(program: Command): void {
  withPaging(program.command("actions"))
    .description("list the built-in and the synced actions, with the workers that serve them")
    .option("--status <status>", "only those with this status")
    .action(async (options) => (await import("../handlers/actions.ts")).actions(options));
}

/** `parent` is `new`, whose `--dir` this shares. */
export function declareNewAction(parent: Command): void {
  parent
    .command("action")
    .description("write an action to start from, in ./actions or --dir")
    .argument("<name>", "its name, such as deploy.release")
    .addOption(
      new Option("--runner <type>", "how it runs").choices(["function", "command", "http"]).default("function"),
    )
    .action(async (name, { runner }) => {
      const dir = parent.getOptionValueSource("dir") === "cli" ? parent.getOptionValue("dir") : undefined;
      (await import("../handlers/authoring/new-action.ts")).newAction(name, runner, dir);
    });
}
