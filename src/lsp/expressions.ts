/** What may come next in an expression or a template, of which only the text before the cursor is known. */
import { groupBy } from "../common/group-by.ts";
import { lazily } from "../common/memoize.ts";
import type { ValueType } from "../language/event.ts";
import { checkExpression } from "../language/expressions/check.ts";
import { FUNCTION_DESCRIPTIONS, VARIABLE_DESCRIPTIONS } from "../language/expressions/descriptions.ts";
import { checkingEnvironment } from "../language/expressions/environment.ts";
import { ExpressionError } from "../language/expressions/error.ts";
import { plainTypes } from "../language/expressions/messages.ts";
import { bindingOf, parse, STRING_LITERAL } from "../language/expressions/syntax.ts";
import { DYN, describeField, own, type ScopeTypes, STRING } from "../language/expressions/types.ts";
import { isBlock, MAX_DEPTH, type ParsedPart, TAGS } from "../language/templates/blocks.ts";
import { typesInBody } from "../language/templates/check.ts";
import { parseTemplate, splitTemplate } from "../language/templates/template.ts";
import { CURSOR } from "./repair.ts";
import { type Suggestion, showType } from "./suggestion.ts";

/** How far before the cursor an expression is read. */
const MAX_LENGTH = 4000;

/** Null when the text does not end inside `{{ }}`. */
export function suggestInTemplate(before: string, types: ScopeTypes): Suggestion[] | null {
  const split = attempt(() => splitTemplate(before));
  if (!(split instanceof ExpressionError)) return null;
  const source = before.slice(split.offset + 2);
  if (/^\s*for\s[\w\s,]*$/.test(source) && !/\sin\s/.test(source)) return [];
  const tags = /^\s*\w*$/.test(source) ? TAGS.map((label): Suggestion => ({ label, kind: "keyword" })) : [];
  return [...suggestInExpression(source, typesAfter(before.slice(0, split.offset), types)), ...tags];
}

/** With the variables of the loops that a template leaves open. */
function typesAfter(template: string, types: ScopeTypes): ScopeTypes {
  for (let open = 0; open <= MAX_DEPTH; open++) {
    const parts = attempt(() => parseTemplate(`${template}{{${CURSOR}}}${"{{ end }}".repeat(open)}`));
    if (!(parts instanceof ExpressionError)) return typesAtCursor(parts, types);
  }
  return types;
}

function typesAtCursor(parts: ParsedPart[], types: ScopeTypes): ScopeTypes {
  const block = parts.filter(isBlock).find(({ text }) => text.includes(CURSOR));
  if (!block) return types;
  if (block.otherwise.length > 0) return typesAtCursor(block.otherwise, types);
  return typesAtCursor(block.body, typesInBody(block, checkExpression(block.source, types).type, types));
}

export function suggestInExpression(before: string, outer: ScopeTypes): Suggestion[] {
  // What is in quotes must not be taken for brackets or dots.
  const text = before.slice(-MAX_LENGTH).replace(new RegExp(STRING_LITERAL, "gs"), '""');
  if (/["']/.test(text.replaceAll('""', ""))) return [];
  const types = withLocals(text, outer);
  const head = text.slice(0, startOfWord(text, text.length)).trimEnd();
  if (!/\.\??$/.test(head)) {
    const variables = Object.entries(types.variables).map(([label, type]): Suggestion => {
      const description = type === own(outer.variables, label) ? own(VARIABLE_DESCRIPTIONS, label) : undefined;
      return { label, kind: "variable", type: showType(type), description };
    });
    return [...variables, ...functionsOf((receiver) => receiver === null)];
  }

  const receiver = operandBefore(head, head.lastIndexOf("."));
  if (receiver === "cel") return functionsOf((type) => type === "CelNamespace");
  const { type, problems } = checkExpression(receiver, types);
  if (problems.length > 0 || /^\d+$/.test(receiver)) return [];
  const fields = Object.entries(type.kind === "object" ? type.fields : {}).map(([label, field]): Suggestion => {
    return { label, kind: "field", type: showType(field), description: describeField(type, label) };
  });
  const isOptional = /[.[]\?/.test(receiver);
  return [...fields, ...functionsOf((of, name) => of !== null && isMethod(of, name, type, isOptional))];
}

function startOfWord(text: string, end: number): number {
  let start = end;
  while (/\w/.test(text[start - 1] ?? "")) start--;
  return start;
}

/** The operand that ends at `end`, such as `a.b(c)[0]`. */
function operandBefore(text: string, end: number): string {
  const head = text.slice(0, end).trimEnd();
  let start = head.length;
  for (let depth = 0; start > 0; start--) {
    const character = head.charAt(start - 1);
    if (")]}".includes(character)) depth++;
    else if ("([{".includes(character)) depth--;
    const continuesChain = /\s/.test(character) && head.slice(start).trimStart().startsWith(".");
    const isPart = /[\w."()[\]{}]/.test(character) || head.startsWith(".?", start - 2) || continuesChain;
    if (depth < 0 || (depth === 0 && !isPart)) break;
  }
  return head.slice(start);
}

/** Adds the variables of the macros that are open at the end, such as the `f` of `files.exists(f, `. */
function withLocals(text: string, outer: ScopeTypes): ScopeTypes {
  const open: { start: number; lastComma?: number }[] = [];
  for (const { 0: sign, index } of text.matchAll(/[()[\]{},]/g)) {
    if (sign === ",") Object.assign(open.at(-1) ?? {}, { lastComma: index });
    else if ("([{".includes(sign)) open.push({ start: index });
    else open.pop();
  }
  const types = { variables: { ...outer.variables } };
  for (const { start, lastComma } of open) {
    const call = lastComma && attempt(() => parse(`${operandBefore(text, start)}${text.slice(start, lastComma)}, 0)`));
    const binding = call && !(call instanceof ExpressionError) && bindingOf(call);
    if (!binding || binding.body.length === 0) continue;
    const source = binding.macro === "bind" ? text.slice(text.indexOf(",", start) + 1, lastComma) : null;
    const { type } = checkExpression(source ?? operandBefore(text, text.lastIndexOf(".", start)), types);
    const element = type.kind === "list" ? type.of : type.kind === "map" ? STRING : DYN;
    types.variables[binding.name] = source ? type : element;
  }
  return types;
}

/** `receiver` is the library's name for the type that has the method. */
function isMethod(receiver: string, name: string, type: ValueType, isOptional: boolean): boolean {
  const kind = plainTypes(receiver).replace(/<.*/, "");
  if (kind === "optional") return isOptional;
  if (kind === "dyn") return ["dyn", "map", "object"].includes(type.kind);
  if (type.kind === "dyn") return !/^bytes$|Namespace$/.test(kind);
  const isLoop = kind === "list" && bindingOf(parse(`[].${name}(x, x)`)) !== null;
  return kind === type.kind || (isLoop && type.kind === "map");
}

const knownFunctions = lazily(() => checkingEnvironment().getDefinitions().functions);

/** Those that the manual describes. The library has some more, which are of no use in a rule. */
function functionsOf(takes: (receiver: string | null, name: string) => boolean): Suggestion[] {
  const fitting = knownFunctions().filter(({ receiverType, name }) => takes(receiverType, name));
  return [...groupBy(fitting, ({ name }) => name)].flatMap(([label, overloads]): Suggestion[] => {
    const isCalledOnValue = Boolean(overloads[0]?.receiverType);
    const entries = FUNCTION_DESCRIPTIONS.filter(({ name }) => name === label);
    if (entries.length === 0) return [];
    const own = entries.filter(({ usage }) => usage.includes(`.${label}(`) === isCalledOnValue);
    const signatures = overloads.map(({ signature }) => plainTypes(signature).replace(/\bast\b/g, "…"));
    const uses = (own.length > 0 ? own : entries).map(({ usage, description }) => `\`${usage}\`: ${description}`);
    const kind = isCalledOnValue ? "method" : "function";
    return [{ label, kind, type: [...new Set(signatures)].join("\n"), description: uses.join("\n\n") }];
  });
}

function attempt<Result>(read: () => Result): Result | ExpressionError {
  try {
    return read();
  } catch (error) {
    if (error instanceof ExpressionError) return error;
    throw error;
  }
}
