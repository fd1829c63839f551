import type { Command } from "commander";
import { jsonCommand, listCommand } from "../options.ts";

const lists = () => import("../handlers/lists.ts");
const control = () => import("../handlers/control.ts");

export function declareRunCommands(program: Command): void {
  listCommand(program, "runs", "list runs, newest first, or show one with its steps")
    .argument("[id]", "the run to show")
    .option("--definition <id>", "only this definition's")
    .option("--status <status>", "only those with this status")
    .action(async (id, options) => (id ? (await lists()).oneRun(id, options) : (await lists()).runs(options)));

  listCommand(program, "waits", "list the waits of rules, newest first, or show one")
    .argument("[id]", "the wait to show")
    .option("--definition <id>", "only this definition's")
    .option("--status <status>", "only those with this status; the open ones are `waiting`")
    .option("--run <id>", "only those that this run started, with its repeats")
    .action(async (id, options) => (id ? (await lists()).oneWait(id, options) : (await lists()).waits(options)));

  const tasks = listCommand(program, "tasks", "list the issues that were made or are still to be, newest first")
    .option("--definition <id>", "only this definition's")
    .option("--status <status>", "only those with this status")
    .action(async (options) => (await lists()).tasks(options));
  tasks
    .command("close")
    .description("close the open issues of --definition, to clean up after a bad rule")
    .requiredOption("--since <time>", "those made since this time, or this long ago, such as 2h")
    .option("--dry-run", "only list them")
    .configureHelp({ showGlobalOptions: true })
    .action(async (_options, command: Command) => (await control()).closeTasksOf(command.optsWithGlobals()));

  listCommand(program, "events", "list stored events, newest first")
    .option("--repo <repo>", "only those about this repository, such as acme/app")
    .option("--number <number>", "with --repo, only those about this issue or pull request")
    .option("--type <type>", "only those of this type")
    .action(async (options) => (await lists()).events(options));

  listCommand(program, "parked", "list the messages that were not valid events or could not be routed")
    .option("--retry <id>", "route one again, as after its event type was synced")
    .option("--discard <id>", "drop one")
    .action(async (options) => (await lists()).parked(options));

  listCommand(program, "definitions", "list the synced definitions")
    .option("--status <status>", "only those with this status")
    .option("--owner <owner>", "only this owner's")
    .action(async (options) => (await lists()).definitions(options));

  listCommand(program, "actions", "list the built-in and the synced actions, with the workers that serve them")
    .option("--status <status>", "only those with this status")
    .action(async (options) => (await lists()).actions(options));

  jsonCommand(program, "pause", "pause a definition until resume, or a run between its steps")
    .argument("<id>", "a definition or a run")
    .action(async (id, options) => (await control()).pause(id, true, options));

  jsonCommand(program, "resume", "lift a pause")
    .alias("continue")
    .argument("<id>", "a definition or a run")
    .action(async (id, options) => (await control()).pause(id, false, options));

  jsonCommand(program, "retry", "finish what failed, without redoing the rest")
    .argument("[id]", "a run, a task or a definition; by default every failed run")
    .action(async (id, options) => (await control()).retryCommand(id, options));

  jsonCommand(program, "cancel", "stop a run or a wait, or all the open runs and waits of a definition")
    .argument("<id>", "a run, a wait or a definition")
    .option("--abandon", "also give up a write whose outcome is unknown; the tracker may have it")
    .action(async (id, options) => (await control()).cancelCommand(id, options));

  jsonCommand(program, "rollback", "undo the finished steps of a run that stopped half-way")
    .argument("<run>")
    .option("--keep", "end a manual rollback without undoing anything")
    .action(async (id, options) => (await control()).rollback(id, options));

  for (const verdict of ["release", "discard"] as const) {
    jsonCommand(program, verdict, `${verdict} the tasks that a cap is holding`)
      .argument("<id>", "a definition, a run or a task")
      .action(async (id, options) => (await control()).held(id, verdict, options));
  }
}
