import type { Command } from "commander";
import { jsonCommand } from "../options.ts";

export function declareUpkeepCommands(program: Command): void {
  jsonCommand(program, "prune", "drop the payloads of old events and runs now")
    .option("--older-than <age>", "such as 30d (default: RETENTION_DAYS)")
    .action(async (options) => (await import("../handlers/upkeep.ts")).prune(options));

  program
    .command("backup")
    .description("write the database to a file, also while the service runs")
    .argument("<file>")
    .action(async (file) => (await import("../handlers/upkeep.ts")).backup(file));

  program
    .command("restore")
    .description("load a backup into an empty database, and suspend its tokens until they are confirmed")
    .argument("[file]")
    .option("--in-place", "load nothing: the database was restored by other means")
    .action(async (file, options) => (await import("../handlers/upkeep.ts")).restoreCommand(file, options));
}
