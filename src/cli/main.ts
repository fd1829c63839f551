/**
 * The command line. A file in `commands/` only declares commands; what they do is in `handlers/`,
 * imported when one runs, so that `check` never loads the service.
 */

import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { UserError } from "../common/errors.ts";
import { declareApprovalCommands } from "./commands/approvals.ts";
import { declareAuthoringCommands } from "./commands/authoring.ts";
import { declareInspectionCommands } from "./commands/inspection.ts";
import { declareManualCommands } from "./commands/manual.ts";
import { declareRunCommands } from "./commands/runs.ts";
import { declareScheduleCommands } from "./commands/schedules.ts";
import { declareServiceCommands } from "./commands/service.ts";
import { declareUpkeepCommands } from "./commands/upkeep.ts";
import { note } from "./output.ts";

const program = new Command("activity-core")
  .description(manifest.description)
  .version(manifest.version)
  .showHelpAfterError("Run it with --help to see how it is used.")
  .exitOverride();

declareAuthoringCommands(program.commandsGroup("Write definitions (no service needed):"));
declareServiceCommands(program.commandsGroup("Serve:"));
declareInspectionCommands(program.commandsGroup("Look into:"));
declareManualCommands(program.commandsGroup("Runs and tasks:"));
declareRunCommands(program);
declareScheduleCommands(program.commandsGroup("Schedules:"));
declareApprovalCommands(program.commandsGroup("Approvals and tokens:"));
declareUpkeepCommands(program.commandsGroup("Look after the database:"));

process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  // A reader such as `head` may close the pipe early.
  if (error.code === "EPIPE") process.exit();
  console.error(`error: Cannot write the output: ${error.message}`);
  process.exit(1);
});

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else if (error instanceof UserError) {
    note(`error: ${error.message}`);
    process.exitCode = error.kind === "invalid" ? 2 : 1;
  } else {
    throw error;
  }
});
