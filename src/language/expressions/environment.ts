/** The library's environment, which parses expressions and checks their types. It never evaluates one. */
import { Environment } from "@marcbachmann/cel-js";
import { lazily } from "../../common/memoize.ts";
import { OWN_FUNCTIONS } from "./functions/registry.ts";
import { SEMVER_FIELDS } from "./functions/text.ts";
import { groupByMacro } from "./group-by.ts";

export const CEL_TIMESTAMP = "google.protobuf.Timestamp";
export const CEL_DURATION = "google.protobuf.Duration";

const unused = (): null => null;

export const checkingEnvironment = lazily((): Environment => {
  const environment = new Environment({
    enableOptionalTypes: true,
    homogeneousAggregateLiterals: false,
    limits: { maxAstNodes: 2000, maxDepth: 64 },
  });
  // JSON does not tell 2 from 2.0, so nobody should have to.
  for (const operator of ["+", "-", "*", "/"]) {
    environment.registerOperator(`int ${operator} double: double`, unused);
    environment.registerOperator(`double ${operator} int: double`, unused);
  }
  environment.registerOperator("int == double", unused);
  environment.registerType("Semver", { fields: SEMVER_FIELDS });
  environment.registerFunction("list.groupBy(ast, ast): dyn", groupByMacro);

  const known = new Set(environment.getDefinitions().functions.map(({ signature }) => signature));
  for (const written of Object.keys(OWN_FUNCTIONS)) {
    const signature = written
      .replace(/\btimestamp\b(?!\()/g, CEL_TIMESTAMP)
      .replace(/\bduration\b(?!\()/g, CEL_DURATION);
    if (!known.has(signature)) environment.registerFunction(signature, unused, { async: false });
  }
  return environment;
});
