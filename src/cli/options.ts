/** Options that several commands share. */
import type { Command } from "commander";

/** The heading of the options that `--help` leaves out and `help --all` shows. */
export const ADVANCED = "Advanced options:";

/** Adds a command that takes `--json`. */
export function jsonCommand(parent: Command, name: string, description: string): Command {
  return parent.command(name).description(description).option("--json", "print JSON");
}

/** Adds a command that prints a list page by page. */
export function listCommand(parent: Command, name: string, description: string): Command {
  return jsonCommand(parent, name, description)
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
