/** The library's environments: one that checks expressions as written, and one that runs them as instrumented. */
import { Environment, Optional } from "@marcbachmann/cel-js";
import { lazily } from "../../common/memoize.ts";
import { COLLECTION_FUNCTIONS } from "./functions/collections.ts";
import { currentScope, type FunctionTable, spend } from "./functions/current.ts";
import { DATE_FUNCTIONS } from "./functions/dates.ts";
import { NUMBER_FUNCTIONS } from "./functions/numbers.ts";
import { PATTERN_FUNCTIONS } from "./functions/patterns.ts";
import { CONVERSIONS, ref, SEMVER_FIELDS, TEXT_FUNCTIONS } from "./functions/text.ts";
import { WORKING_DAY_FUNCTIONS } from "./functions/working-days.ts";
import { groupByMacro, grouped } from "./group-by.ts";
import { asGiven, keysOf } from "./values.ts";

export const CEL_TIMESTAMP = "google.protobuf.Timestamp";
export const CEL_DURATION = "google.protobuf.Duration";

const FUNCTIONS = {
  ...TEXT_FUNCTIONS,
  ...PATTERN_FUNCTIONS,
  ...COLLECTION_FUNCTIONS,
  ...DATE_FUNCTIONS,
  ...WORKING_DAY_FUNCTIONS,
  ...NUMBER_FUNCTIONS,
};
const NAME = /\w+(?=\()/;

/**
 * These run under their name with `_` before it. That is how they take the place of the library's functions of the
 * same name, which cannot be unregistered: its `matches` backtracks, and its dates ignore the definition's zone.
 */
export const OWN_FUNCTIONS = new Set(Object.keys(FUNCTIONS).map((signature) => NAME.exec(signature)?.[0]));

/** Making an error takes as long as hundreds of ordinary steps. */
const FAILURE_WORK = 300;

/** What instrument.ts adds to an expression. */
const INSTRUMENTS: FunctionTable = {
  "_weigh(dyn): dyn": (value: unknown) => {
    currentScope().budget.weigh(value);
    return value;
  },
  "_size(dyn): dyn": (value: unknown) => {
    if (typeof value === "string") spend(value.length / 4);
    return asGiven(value);
  },
  "_searched(dyn): dyn": (value: unknown) => {
    if (Array.isArray(value)) currentScope().budget.weigh(value);
    return asGiven(value);
  },
  "_each(dyn, dyn): dyn": (range: unknown, work: bigint) => {
    const items = range instanceof Map ? keysOf(range) : range;
    if (Array.isArray(items)) spend(items.length * Number(work));
    return items;
  },
  "_deposit(): bool": () => {
    spend(FAILURE_WORK);
    return true;
  },
  "_refund(dyn): dyn": (value: unknown) => {
    currentScope().budget.refund(FAILURE_WORK);
    return value;
  },
  "_at(dyn, dyn): dyn": (holder: unknown, key: unknown) => {
    if (Array.isArray(holder) && typeof key === "bigint") return holder[Number(key)] ?? null;
    return holder instanceof Map ? (asGiven(holder).get(key) ?? null) : null;
  },
  "_optional(dyn): dyn": (value: unknown) => Optional.of(value ?? undefined),
  "_grouped(dyn): dyn": grouped,
  "_ref(string, int, dyn): dyn": ref,
  "_map(dyn): dyn": (entries: [unknown, unknown][]) => new Map(entries),
};

type Numeric = bigint | number;
const ARITHMETIC: Record<string, (a: Numeric, b: Numeric) => number> = {
  "+": (a, b) => Number(a) + Number(b),
  "-": (a, b) => Number(a) - Number(b),
  "*": (a, b) => Number(a) * Number(b),
  "/": (a, b) => Number(a) / Number(b),
};

/** `adapt` gives the signature to register, or null to leave a function out. */
function register(environment: Environment, table: FunctionTable, adapt?: (signature: string) => string | null): void {
  for (const [written, handler] of Object.entries(table)) {
    const spelled = written.replace(/\btimestamp\b(?!\()/g, CEL_TIMESTAMP).replace(/\bduration\b(?!\()/g, CEL_DURATION);
    const signature = adapt ? adapt(spelled) : spelled;
    if (signature) environment.registerFunction(signature, handler as () => unknown, { async: false });
  }
}

function createEnvironment(options: ConstructorParameters<typeof Environment>[0]): Environment {
  const environment = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false, ...options });
  // JSON does not tell 2 from 2.0, so nobody should have to.
  for (const [operator, calculate] of Object.entries(ARITHMETIC)) {
    environment.registerOperator(`int ${operator} double: double`, calculate);
    environment.registerOperator(`double ${operator} int: double`, calculate);
  }
  environment.registerOperator("int == double", (a: bigint, b: number) => Number.isInteger(b) && a === BigInt(b));
  register(environment, CONVERSIONS);
  return environment;
}

export const checkingEnvironment = lazily((): Environment => {
  const environment = createEnvironment({ limits: { maxAstNodes: 2000, maxDepth: 64 } });
  environment.registerType("Semver", { fields: SEMVER_FIELDS });
  environment.registerFunction("list.groupBy(ast, ast): dyn", groupByMacro);
  const known = new Set(environment.getDefinitions().functions.map(({ signature }) => signature));
  register(environment, FUNCTIONS, (signature) => (known.has(signature) ? null : signature));
  return environment;
});

export const runningEnvironment = lazily((): Environment => {
  const environment = createEnvironment({ unlistedVariablesAreDyn: true, limits: { maxDepth: 1000 } });
  register(environment, INSTRUMENTS);
  register(environment, FUNCTIONS, (signature) =>
    signature
      .replace(NAME, "_$&")
      .replace(/:.*/, ": dyn")
      .replace(/list<list<A>>|list<A>/, "list")
      .replace(/\bA\b/g, "dyn"),
  );
  return environment;
});
