import { type Command, InvalidArgumentError } from "commander";
import { jsonCommand, listCommand } from "../options.ts";

const stored = () => import("../handlers/schedules/stored.ts");

const MAX_COUNT = 10_000;

function readCount(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_COUNT) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${MAX_COUNT}.`);
}

export function declareScheduleCommands(program: Command): void {
  jsonCommand(program, "next", "show a definition's coming occurrences (no service needed)")
    .argument("<id>", "the definition's id")
    .option("--from <time>", "list those after this time (default: now); local to its zone unless it has an offset")
    .option("--count <n>", "how many", readCount, 5)
    .action(async (id, options) => (await import("../handlers/schedules/next.ts")).next(id, options));

  listCommand(
    program,
    "schedules",
    "list the synced calendars, with what they will do next and what they skipped",
  ).action(async (options) => (await stored()).schedules(options));

  jsonCommand(program, "backfill", "run the past occurrences in a period that never ran")
    .argument("<id>", "the definition's id")
    .requiredOption("--from <time>", "the period's start; local to its zone unless it has an offset")
    .requiredOption("--to <time>", "its end; a date means that whole day")
    .option("--dry-run", "only list them")
    .action(async (id, options) => (await stored()).backfillPeriod(id, options));

  jsonCommand(program, "cancel-scheduled", "cancel a one-off, until its `at` changes")
    .argument("<id>", "the definition's id")
    .action(async (id, options) => (await stored()).cancelOneOff(id, options));
}
