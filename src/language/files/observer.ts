/**
 * Lets an editor watch a file being checked, and so learn what may stand at each place in it. Completion therefore needs
 * no grammar of its own, and a new key, schema or variable is offered as soon as `check` reads it.
 */
import type { z } from "zod";
import type { ScopeTypes } from "../expressions/types.ts";
import type { Path } from "./conform.ts";

export interface Block {
  file: string;
  /** The file's line that `text` starts in. */
  line: number;
  /** The columns that Markdown took off each line. */
  indent: number;
  text: string;
}

export interface Named {
  name: string;
  description?: string;
}

/** What a reader takes at one place in a block. The functions are called only by an editor. */
export type Expectation =
  | { schema: z.ZodType }
  /** Names that are declared elsewhere, as the value or in a list there. */
  | { names: () => readonly Named[] }
  /** Such names, as the keys of a mapping there. */
  | { keys: () => readonly Named[] }
  | { scope: () => ScopeTypes; expression: string }
  /** Without its text, it stands for every template at or below that place. */
  | { scope: () => ScopeTypes; template?: string };

export interface Observer {
  /** The block to read in place of this one, which may be half typed. */
  open(block: Block): Block;
  note(block: Block, path: Path, expectation: Expectation): void;
}

// Checking is synchronous, so one variable spares every reader a parameter that only an editor would use.
let observer: Observer | undefined;

export function currentObserver(): Observer | undefined {
  return observer;
}

export function observing(by: Observer, check: () => void): void {
  observer = by;
  try {
    check();
  } finally {
    observer = undefined;
  }
}
