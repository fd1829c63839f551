/** Options that several commands share. */
import type { Command } from "commander";

export function withJson(command: Command): Command {
  return command.option("--json", "print JSON");
}

export function withPaging(command: Command): Command {
  return withJson(command)
    .option("--limit <count>", "how many to list (default 100, at most 1000)", Number)
    .option("--cursor <next>", "go on after an earlier page");
}

/** For an option that may be given several times. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function commaList(value: string): string[] {
  return value
    .split(",")
    .map((part) => part.trim())
    .filter(Boolean);
}
