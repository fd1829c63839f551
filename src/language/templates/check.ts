import type { ValueType } from "../event.ts";
import { type Checked, checkExpression, checkParsed } from "../expressions/check.ts";
import { shorten } from "../expressions/error.ts";
import { BOOL, commonType, DYN, describeType, type ScopeTypes, STRING } from "../expressions/types.ts";
import { type Block, type Hole, isBlock, type ParsedPart } from "./blocks.ts";
import { parseTemplate, soleHole } from "./template.ts";

/** The type is that of the expression when the template is one `{{ }}` and nothing else. Otherwise it is text. */
export function checkTemplate(text: string, types: ScopeTypes): Checked {
  return checkParsed(() => {
    const parts = parseTemplate(text);
    const results = checkParts(text, parts, types);
    const type = soleHole(parts) ? (results[0]?.type ?? DYN) : STRING;
    return { type, problems: results.flatMap((result) => result.problems) };
  });
}

function checkParts(text: string, parts: ParsedPart[], types: ScopeTypes): Checked[] {
  return parts.flatMap((part) => {
    if (typeof part === "string") return [];
    return isBlock(part) ? checkBlock(text, part, types) : checkHole(text, part, types);
  });
}

function checkBlock(text: string, block: Block<ParsedPart>, types: ScopeTypes): Checked[] {
  const { names, source, offset } = block;
  const head = checkExpression(source, types, names.length === 0 ? BOOL : DYN);
  if (!loopTypes(names, head.type))
    head.problems.push({ offset: source.search(/\S/), message: cannotLoop(block, head.type) });
  return [
    { ...head, problems: head.problems.map((problem) => ({ ...problem, offset: problem.offset + offset })) },
    ...checkParts(text, block.body, typesInBody(block, head.type, types)),
    ...checkParts(text, block.otherwise, types),
  ];
}

/** What the body of a block sees, when its head is of the type `range`. */
export function typesInBody({ names }: Block<ParsedPart>, range: ValueType, types: ScopeTypes): ScopeTypes {
  const bound = loopTypes(names, range);
  const variables = Object.fromEntries(names.map((name, index) => [name, bound?.[index] ?? DYN]));
  return { ...types, variables: { ...types.variables, ...variables } };
}

/** The types of a loop's variables, or null when it cannot go through a value of this type. */
function loopTypes(names: string[], range: ValueType): ValueType[] | null {
  if (names.length === 0 || range.kind === "dyn") return [];
  if (names.length === 1) return range.kind === "list" ? [range.of] : null;
  if (range.kind === "object") return [STRING, commonType(Object.values(range.fields))];
  return range.kind === "map" ? [STRING, range.of] : null;
}

function cannotLoop({ names, source }: Block<ParsedPart>, range: ValueType): string {
  const [text, name] = [shorten(source.trim(), 80), names.at(-1)];
  const problem = `${text} is ${describeType(range)}`;
  if (range.kind === "list") return `${problem}, which takes one variable: write {{ for ${name} in ${text} }}`;
  if (range.kind !== "map" && range.kind !== "object") return `${problem}, and a loop needs a list or a map`;
  return `${problem}, which takes two variables: write {{ for key, ${name} in ${text} }}`;
}

function checkHole(text: string, { source, offset }: Hole, types: ScopeTypes): Checked {
  const { type, problems } = checkExpression(source, types);
  const [first] = problems;
  const dollar = text[offset - 3] === "$" ? "$" : "";
  // Quoted from a workflow, a chart or an alert: it fails from its first word on, and no name of ours is near that.
  const isForeign = first && (dollar || (first.offset <= source.search(/\S/) && first.ifForeign));
  if (!isForeign)
    return { type, problems: problems.map((problem) => ({ ...problem, offset: problem.offset + offset })) };
  const cause = (first.ifForeign ?? first.message).replace(/[^?]$/, "$&.");
  const message = `${cause} To keep the braces as text, write ${dollar}{{ "{{" }}${shorten(source, 80)}}}`;
  return { type, problems: [{ offset: first.offset + offset, message }] };
}
