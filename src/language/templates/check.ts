import { type Checked, checkExpression, checkParsed } from "../expressions/check.ts";
import { shorten } from "../expressions/error.ts";
import { DYN, type ScopeTypes, STRING } from "../expressions/types.ts";
import { type Hole, soleHole, splitTemplate } from "./template.ts";

/** The type is that of the expression when the template is one `{{ }}` and nothing else. Otherwise it is text. */
export function checkTemplate(text: string, types: ScopeTypes): Checked {
  return checkParsed(() => {
    const parts = splitTemplate(text);
    const holes = parts.filter((part) => typeof part !== "string");
    const results = holes.map((hole) => checkHole(text, hole, types));
    const type = soleHole(parts) ? (results[0]?.type ?? DYN) : STRING;
    return { type, problems: results.flatMap((result) => result.problems) };
  });
}

function checkHole(text: string, { source, offset }: Hole, types: ScopeTypes): Checked {
  const { type, problems } = checkExpression(source, types);
  const [first] = problems;
  const dollar = text[offset - 3] === "$" ? "$" : "";
  // Quoted from a workflow, a chart or an alert: it fails from its first word on, and no name of ours is near that.
  const isForeign =
    first && (dollar || (first.offset <= source.search(/\S/) && /^unexpected|in quotes/.test(first.message)));
  if (!isForeign)
    return { type, problems: problems.map((problem) => ({ ...problem, offset: problem.offset + offset })) };
  const cause = first.message.replace(" If it is text, put it in quotes.", "").replace(/[^?]$/, "$&.");
  const message = `${cause} To keep the braces as text, write ${dollar}{{ "{{" }}${shorten(source, 80)}}}`;
  return { type, problems: [{ offset: first.offset + offset, message }] };
}
