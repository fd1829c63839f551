/** Every function that an expression can call, and the choice among those of one name. */
import { groupBy } from "../../../common/group-by.ts";
import { lazily } from "../../../common/memoize.ts";
import { ExpressionError } from "../error.ts";
import { cannotWorkOut, kindOf } from "../kinds.ts";
import { COLLECTION_FUNCTIONS } from "./collections.ts";
import type { FunctionTable } from "./current.ts";
import { DATE_FUNCTIONS } from "./dates.ts";
import { NUMBER_FUNCTIONS } from "./numbers.ts";
import { PATTERN_FUNCTIONS } from "./patterns.ts";
import { STANDARD_FUNCTIONS } from "./standard.ts";
import { TEXT_FUNCTIONS } from "./text.ts";
import { WORKING_DAY_FUNCTIONS } from "./working-days.ts";

/** What we add to CEL, or do otherwise: our `matches` never backtracks, and our dates are in the definition's zone. */
export const OWN_FUNCTIONS: FunctionTable = {
  ...TEXT_FUNCTIONS,
  ...PATTERN_FUNCTIONS,
  ...COLLECTION_FUNCTIONS,
  ...DATE_FUNCTIONS,
  ...WORKING_DAY_FUNCTIONS,
  ...NUMBER_FUNCTIONS,
};

interface Overload {
  /** A method's name has a dot before it. */
  name: string;
  /** A method's receiver comes first. */
  parameters: ((value: unknown) => boolean)[];
  run: (...values: unknown[]) => unknown;
}

function accepting(type: string): (value: unknown) => boolean {
  if (type === "dyn" || type === "A") return () => true;
  // A list is judged by its first element, so that a call costs the same for any length.
  if (type === "list<string>")
    return (value) => Array.isArray(value) && (!value.length || typeof value[0] === "string");
  const kind = type.replace(/<.*/, "");
  return (value) => kindOf(value) === kind;
}

const overloadsByName = lazily((): Map<string, Overload[]> => {
  const overloads = Object.entries({ ...STANDARD_FUNCTIONS, ...OWN_FUNCTIONS }).map(([signature, run]) => {
    const [, receiver, name = "", parameters = ""] = /^([^.(]+(?=\.))?(\.?\w+)\((.*)\)/.exec(signature) ?? [];
    const types = [receiver, ...parameters.split(", ")].filter((type): type is string => Boolean(type));
    return { name, parameters: types.map(accepting), run: run as Overload["run"] };
  });
  return groupBy(overloads, ({ name }) => name);
});

/** The function or method of this name for `count` values, of which a method's receiver is the first. */
export function findFunction(name: string, isMethod: boolean, count: number): (values: unknown[]) => unknown {
  const all = overloadsByName().get(isMethod ? `.${name}` : name) ?? [];
  const overloads = all.filter(({ parameters }) => parameters.length === count);
  return (values) => {
    for (const { parameters, run } of overloads) {
      if (parameters.every((accepts, index) => accepts(values[index]))) return run(...values);
    }
    if (all.length === 0) throw new ExpressionError(`there is no function ${name}`);
    throw cannotWorkOut(values, (kinds) => `${isMethod ? `${kinds.shift()}.` : ""}${name}(${kinds.join(", ")})`);
  };
}
