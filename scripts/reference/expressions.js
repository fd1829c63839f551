// The variables and functions of expressions.
import { groupBy } from "../../src/common/group-by.ts";
import { FUNCTION_DESCRIPTIONS, VARIABLE_DESCRIPTIONS } from "../../src/language/expressions/descriptions.ts";
import { code, codes, table } from "./markdown.js";

function functionTable(functions) {
  const alike = groupBy(functions, ({ description }) => description);
  const rows = [...alike].map(([description, some]) => [codes(some.map(({ usage }) => usage)), description]);
  return table(["Call", "Gives"], rows);
}

export const expressionRegions = {
  variables: () =>
    table(
      ["Variable", "Holds"],
      Object.entries(VARIABLE_DESCRIPTIONS).map(([name, description]) => [code(name), description]),
    ),
  ...Object.fromEntries(
    [...groupBy(FUNCTION_DESCRIPTIONS, ({ group }) => group)].map(([group, functions]) => [
      `functions for ${group}`,
      () => functionTable(functions),
    ]),
  ),
};
