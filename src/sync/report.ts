import type { Problem } from "../language/problem.ts";
import type { Change } from "./revise.ts";

export interface SyncReport {
  revision: number;
  changes: Change[];
  problems: Problem[];
  /** Actions, definitions and the policy whose file is broken and which keep their last good version. */
  kept: string[];
  /** Definitions that take over another's issues and history. `stated`: by `renamed_from`. */
  renamed: { from: string; to: string; stated: boolean }[];
}

/** The report of a sync that read no files. */
export const NOTHING_SYNCED: SyncReport = { revision: 0, changes: [], problems: [], kept: [], renamed: [] };

/** An error that is about a whole file, folder or repository, and not about one line of it. */
export function errorIn(file: string, message: string): Problem {
  return { file, line: 1, severity: "error", message };
}
