/**
 * Every command. A file in `commands/` only declares commands; what they do is in `handlers/`,
 * imported when one runs, so that `check` never loads the service.
 */

import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { declareApprovalCommands } from "./commands/approvals.ts";
import { declareAuthoringCommands } from "./commands/authoring.ts";
import { declareInspectionCommands } from "./commands/inspection.ts";
import { declareManualCommands } from "./commands/manual.ts";
import { declareRunCommands } from "./commands/runs.ts";
import { declareScheduleCommands } from "./commands/schedules.ts";
import { declareServiceCommands } from "./commands/service.ts";
import { declareUpkeepCommands } from "./commands/upkeep.ts";
import { briefHelp, declareHelpCommand } from "./help.ts";

export function createProgram(): Command {
  const program = new Command("activity-core")
    .description(manifest.description)
    .version(manifest.version)
    .configureHelp(briefHelp)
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
  declareHelpCommand(program.commandsGroup("Help:"));
  return program;
}
