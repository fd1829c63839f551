/**
 * Patterns outside a rule's evaluation: those that are compiled when a file is checked, and those of JSON Schemas,
 * which values are held to. That takes time, so the total for one file, or for one value, is limited.
 */
import { messageOf } from "../../common/errors.ts";
import { PATTERN_WORK } from "./budget.ts";
import { ExpressionError } from "./error.ts";
import { checkLength, compileRegex, compileWork, searchWork } from "./functions/patterns.ts";

interface Account {
  work: number;
  /** Of each pattern that was paid for. A mistake is kept, to be found only once. */
  mistakes: Map<string, string | null>;
}

// Checking is synchronous, so one variable can hold the account.
let current: Account | undefined;

/** Runs `check` with one limit for all its pattern work. A nested call shares the outer call's limit. */
export function limitingPatterns<Result>(check: (account: Account) => Result): Result {
  const outer = current;
  current ??= { work: 0, mistakes: new Map() };
  try {
    return check(current);
  } finally {
    current = outer;
  }
}

/** Throws when the pattern is wrong, or is past the limit. */
export function checkPattern(pattern: string): void {
  checkLength(pattern);
  const mistake = limitingPatterns((account) => {
    if (!account.mistakes.has(pattern)) {
      pay(account, compileWork(pattern), "the patterns take too much work to compile: use fewer or shorter ones");
      account.mistakes.set(pattern, mistakeIn(pattern));
    }
    return account.mistakes.get(pattern);
  });
  if (mistake) throw new ExpressionError(mistake);
}

/** The `pattern` keyword of a JSON Schema. Throws past the limit. */
export function fitsPattern(pattern: string, text: string): boolean {
  const regex = compileRegex(pattern);
  const refusal = "matching the patterns takes too much work: use shorter texts or patterns";
  limitingPatterns((account) => pay(account, searchWork(regex, text), refusal));
  return regex.test(text);
}

function pay(account: Account, work: number, refusal: string): void {
  account.work += work;
  if (account.work > PATTERN_WORK) throw new ExpressionError(refusal);
}

function mistakeIn(pattern: string): string | null {
  try {
    compileRegex(pattern);
    return null;
  } catch (error) {
    return messageOf(error);
  }
}
