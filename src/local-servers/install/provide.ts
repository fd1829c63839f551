import { messageOf, UserError } from "../../common/errors.ts";
import type { Program, Report } from "./program.ts";

/** One place that a program can come from. */
export interface Source {
  /** Completes "Installing Postgres …". */
  description: string;
  /** The program, if it is already here. */
  find(): Promise<Program | undefined>;
  /** Absent when this machine cannot install from the source. */
  install?: () => Promise<unknown>;
}

/** Takes a program from the first source that has it, else installs it from the first that works. */
export async function provide(title: string, sources: Source[], cure: string, report: Report): Promise<Program> {
  for (const source of sources) {
    const program = await source.find();
    if (program) return program;
  }
  const failures: string[] = [];
  for (const { description, find, install } of sources) {
    if (!install) continue;
    report(`Installing ${title} ${description}`);
    try {
      await install();
      const program = await find();
      if (program) return program;
      failures.push(`  ${description}: what was installed does not run here\n`);
    } catch (error) {
      failures.push(`  ${description}: ${messageOf(error)}\n`);
    }
  }
  const reason =
    failures.length > 0 ? "installing it did not work" : "no package manager that can install it was found";
  throw new UserError(`${title} is not installed, and ${reason}.\n${failures.join("")}${cure}`);
}

export function alreadyInstalled(find: Source["find"]): Source {
  return { description: "", find };
}
