import { type Checked, checkExpression, checkParsed } from "../expressions/check.ts";
import { DYN, type ScopeTypes, STRING } from "../expressions/types.ts";
import { soleHole, splitTemplate } from "./template.ts";

/** The type is that of the expression when the template is one `{{ }}` and nothing else. Otherwise it is text. */
export function checkTemplate(text: string, types: ScopeTypes): Checked {
  return checkParsed(() => {
    const parts = splitTemplate(text);
    const holes = parts.filter((part) => typeof part !== "string");
    const results = holes.map(({ source, offset }) => {
      const { type, problems } = checkExpression(source, types);
      return { type, problems: problems.map((problem) => ({ ...problem, offset: problem.offset + offset })) };
    });
    const type = soleHole(parts) ? (results[0]?.type ?? DYN) : STRING;
    return { type, problems: results.flatMap((result) => result.problems) };
  });
}
