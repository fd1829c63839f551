/** CEL's macros that go through a list or the keys of a map, and `&&` and `||`, which pass over errors as two of them do. */
import { currentScope } from "./functions/current.ts";
import { grouped } from "./group-by.ts";
import { wrongKind } from "./kinds.ts";

/** Making an error takes as long as hundreds of ordinary steps. */
const FAILURE_WORK = 300;

export function asBool(value: unknown, what: string): boolean {
  if (typeof value === "boolean") return value;
  throw wrongKind(what, "true or false", value);
}

/**
 * Gives `decisive` as soon as one part does, even when others fail. Otherwise the first failure is thrown.
 * In a loop each failure is paid for, since there can be any number of them.
 */
export function decide<Part>(
  parts: Part[],
  decisive: boolean,
  inLoop: boolean,
  test: (part: Part) => boolean,
): boolean {
  let failure: unknown;
  for (const part of parts) {
    try {
      if (test(part) === decisive) return decisive;
    } catch (error) {
      failure ??= error;
      if (inLoop && !currentScope().budget.trySpend(FAILURE_WORK)) break;
    }
  }
  if (failure) throw failure;
  return !decisive;
}

/** A part of a loop's body, for one element. */
type Body = (element: unknown) => unknown;
/** Only `map` can have a `second`, and its `first` then filters. */
type Loop = (elements: unknown[], first: Body, second?: Body) => unknown;

const holds = (body: Body) => (element: unknown) => asBool(body(element), "a loop's condition");

export const LOOPS: Record<string, Loop> = {
  all: (elements, body) => decide(elements, false, true, holds(body)),
  exists: (elements, body) => decide(elements, true, true, holds(body)),
  exists_one: (elements, body) => elements.filter(holds(body)).length === 1,
  filter: (elements, body) => elements.filter(holds(body)),
  map: (elements, first, second) => (second ? elements.filter(holds(first)) : elements).map(second ?? first),
  groupBy: grouped,
};
