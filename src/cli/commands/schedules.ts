import { type Command, InvalidArgumentError } from "commander";

const MAX_COUNT = 10_000;

function readCount(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_COUNT) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${MAX_COUNT}.`);
}

export function declareScheduleCommands(program: Command): void {
  program
    .command("next")
    .description("show a definition's coming occurrences (no service needed)")
    .argument("<id>", "the definition's id")
    .option("--from <time>", "list those after this time (default: now); local to its zone unless it has an offset")
    .option("--count <n>", "how many", readCount, 5)
    .option("--json", "print JSON")
    .action(async (id, options) => (await import("../handlers/schedules/next.ts")).next(id, options));
}
