/** A pattern that is written out is compiled when its file is checked. That takes time, so a file's total is limited. */
import { messageOf } from "../errors.ts";
import { PATTERN_WORK } from "./budget.ts";
import { ExpressionError } from "./error.ts";
import { checkLength, compileRegex, compileWork } from "./functions/patterns.ts";

// Checking is synchronous, so one variable can hold the file's account. A mistake is kept, to be found only once.
let file: { work: number; mistakes: Map<string, string | null> } | undefined;

export function limitingPatterns<Result>(checkFile: () => Result): Result {
  file = { work: 0, mistakes: new Map() };
  try {
    return checkFile();
  } finally {
    file = undefined;
  }
}

/** Throws when the pattern is wrong, or is past the limit of the file that is being checked. */
export function checkPattern(pattern: string): void {
  checkLength(pattern);
  if (file && !file.mistakes.has(pattern)) {
    file.work += compileWork(pattern);
    if (file.work > PATTERN_WORK) {
      throw new ExpressionError("the patterns of this file take too much work to compile: use fewer or shorter ones");
    }
    file.mistakes.set(pattern, mistakeIn(pattern));
  }
  const mistake = file ? file.mistakes.get(pattern) : mistakeIn(pattern);
  if (mistake) throw new ExpressionError(mistake);
}

function mistakeIn(pattern: string): string | null {
  try {
    compileRegex(pattern);
    return null;
  } catch (error) {
    return messageOf(error);
  }
}
