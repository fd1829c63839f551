import { type Command, Option } from "commander";
import { ADVANCED, jsonCommand, repeated } from "../options.ts";

export function declareManualCommands(program: Command): void {
  const whileWaiting = (flags: string, description: string): Option =>
    new Option(flags, description).conflicts(["async", "dryRun"]);
  jsonCommand(program, "run", "run a definition now, wait for it and print the result")
    .argument("<id>", "a definition")
    .option("--param <name=value>", "a param; give it once for each", repeated)
    .addOption(new Option("--async", "print the run's id, and do not wait").conflicts("dryRun"))
    .option("--dry-run", "show what it would do, and write nothing")
    .optionsGroup(ADVANCED)
    .option("--idempotency-key <key>", "the same key gives the same run")
    .option("--priority <0-100>", "in a backlog, the highest goes first (default 50)", wholeNumber)
    .option("--token <token>", "run as the holder of a named token")
    .option("--batch <file>", "one run for each line of a JSON Lines file; - is standard input")
    .addOption(whileWaiting("--max-parallel <count>", "runs of a batch at a time (default 4)").argParser(wholeNumber))
    .addOption(whileWaiting("--fail-fast", "start no more runs of a batch once one has failed"))
    .action(async (id, options) => (await import("../handlers/run/run.ts")).run(id, options));
}

/** `Number` alone would read an empty text as 0. */
function wholeNumber(text: string): number {
  return /^\d+$/.test(text.trim()) ? Number(text) : Number.NaN;
}
