import type { Command } from "commander";
import { withJson, withPaging } from "../options.ts";

const lists = () => import("../handlers/lists.ts");
const control = () => import("../handlers/control.ts");

export function declareRunCommands(program: Command): void {
  withPaging(program.command("runs"))
    .description("list runs, newest first, or show one with its steps")
    .argument("[id]", "the run to show")
    .option("--definition <id>", "only this definition's")
    .option("--status <status>", "only those with this status")
    .action(async (id, options) => (await lists()).runs(id, options));

  const tasks = withPaging(program.command("tasks"))
    .description("list the issues that were made or are still to be, newest first")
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

  withPaging(program.command("events"))
    .description("list stored events, newest first")
    .option("--type <type>", "only those of this type")
    .action(async (options) => (await lists()).events(options));

  withPaging(program.command("parked"))
    .description("list the messages that were not valid events or could not be routed")
    .option("--retry <id>", "route one again, as after its event type was synced")
    .option("--discard <id>", "drop one")
    .action(async (options) => (await lists()).parked(options));

  withPaging(program.command("definitions"))
    .description("list the synced definitions")
    .option("--status <status>", "only those with this status")
    .option("--owner <owner>", "only this owner's")
    .action(async (options) => (await lists()).definitions(options));

  withPaging(program.command("actions"))
    .description("list the built-in and the synced actions, with the workers that serve them")
    .option("--status <status>", "only those with this status")
    .action(async (options) => (await lists()).actions(options));

  withJson(program.command("pause"))
    .description("pause a definition until resume, or a run between its steps")
    .argument("<id>", "a definition or a run")
    .action(async (id, options) => (await control()).pause(id, true, options));

  withJson(program.command("resume"))
    .alias("continue")
    .description("lift a pause")
    .argument("<id>", "a definition or a run")
    .action(async (id, options) => (await control()).pause(id, false, options));

  withJson(program.command("retry"))
    .description("finish what failed, without redoing the rest")
    .argument("[id]", "a run, a task or a definition; by default every failed run")
    .action(async (id, options) => (await control()).retry(id, options));

  withJson(program.command("cancel"))
    .description("stop a run, or all the open runs of a definition")
    .argument("<id>", "a run or a definition")
    .action(async (id, options) => (await control()).cancel(id, options));

  withJson(program.command("rollback"))
    .description("undo the finished steps of a run that stopped half-way")
    .argument("<run>")
    .option("--keep", "end a manual rollback without undoing anything")
    .action(async (id, options) => (await control()).rollback(id, options));

  for (const verdict of ["release", "discard"] as const) {
    withJson(program.command(verdict))
      .description(`${verdict} the tasks that a cap is holding`)
      .argument("<id>", "a definition, a run or a task")
      .action(async (id, options) => (await control()).held(id, verdict, options));
  }
}
