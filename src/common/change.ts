/** What an operation that a person asks for gives back. The command line, the API and the console all show these words. */
import { UserError } from "./errors.ts";

export interface ChangeReport {
  /** The ids of what this call changed. Empty when it changed nothing. */
  changed: string[];
  /** What it changed, or why it changed nothing. */
  message: string;
  /** What one might expect to follow from the change, and does not. */
  warning?: string;
}

/** Why an operation would change nothing now. */
export interface Obstacle {
  reason: string;
  /** What is asked for holds already, so asking is no error. */
  holds?: boolean;
}

/** The answer of an operation that has met an obstacle. */
export function unchanged({ reason, holds }: Obstacle): ChangeReport {
  if (!holds) throw new UserError(reason, "conflict");
  return { changed: [], message: `Nothing has changed. ${reason}` };
}

export function describeChange({ message, warning }: ChangeReport): string {
  return warning ? `${message} ${warning}` : message;
}
