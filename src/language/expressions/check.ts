import type { ASTNode } from "@marcbachmann/cel-js";
import { messageOf } from "../../common/errors.ts";
import type { ValueType } from "../event.ts";
import { checkWrittenFormat } from "./date-formats.ts";
import { environmentFor, typeNamed } from "./declarations.ts";
import { ExpressionError, shorten, UnexpectedToken } from "./error.ts";
import { readPeriodName, readTime } from "./functions/dates.ts";
import { toDouble, toInt } from "./functions/numbers.ts";
import { globToRegex } from "./functions/patterns.ts";
import { showPath } from "./scope.ts";
import { childrenOf, parse, type Reference, referenceOf, referencesIn, sourceOf } from "./syntax.ts";
import { describeTypeError, noSuchField, noSuchFunction, noSuchVariable, type ProblemText } from "./type-errors.ts";
import { checkTypes } from "./type-rules.ts";
import { DYN, describeType, fits, memberType, own, type ScopeTypes } from "./types.ts";
import { readDuration } from "./values.ts";
import { checkPattern } from "./written-patterns.ts";

interface ExpressionProblem extends ProblemText {
  /** Counted from 0, in the text that was checked. */
  offset: number;
}

export interface Checked {
  /** `dyn` when there are problems. */
  type: ValueType;
  problems: ExpressionProblem[];
}

export function checkExpression(source: string, types: ScopeTypes, wanted: ValueType = DYN): Checked {
  return checkParsed(() => {
    const root = parse(source);
    const checked = checkNode(root, types);
    if (fits(checked.type, wanted)) return checked;
    const need = wanted.kind === "bool" ? "true or false" : describeType(wanted);
    const example = wanted.kind === "bool" ? COMPARISONS[checked.type.kind] : undefined;
    const text = shorten(sourceOf(root), 80);
    const cure = example ? `. Compare it, as in ${example(text)}` : "";
    throw new ExpressionError(`this must be ${need}, but ${text} is ${describeType(checked.type)}${cure}`, root.start);
  });
}

/** Runs a check that stops at a mistake in the text by throwing, and reports that mistake as its problem. */
export function checkParsed(check: () => Checked): Checked {
  try {
    return check();
  } catch (error) {
    if (!(error instanceof ExpressionError)) throw error;
    const { offset, message } = error;
    return {
      type: DYN,
      problems: [{ offset, message, ifForeign: error instanceof UnexpectedToken ? message : undefined }],
    };
  }
}

const COMPARISONS: Partial<Record<ValueType["kind"], (text: string) => string>> = {
  string: (text) => `${text} != ""`,
  int: (text) => `${text} > 0`,
  list: (text) => `size(${text}) > 0`,
};

function checkNode(root: ASTNode, types: ScopeTypes): Checked {
  const problems: ExpressionProblem[] = [];
  const references = referencesIn(root);
  const found = references.map((reference) => follow(reference, types, problems));
  const namesAreKnown = problems.length === 0;
  checkLiterals(root, problems);
  if (!namesAreKnown) {
    const loops = misnamedLoops(root);
    return { type: DYN, problems: loops.length > 0 ? loops : problems };
  }
  if (referenceOf(root)) return { type: found[0] ?? DYN, problems };

  const names = references.map(({ path }) => path[0]).sort();
  const environment = environmentFor(Object.fromEntries(names.map((name) => [name, types.variables[name] ?? DYN])));
  const { type = "dyn", error } = checkTypes(environment, root.input);
  if (error) problems.push({ offset: error.range?.start ?? 0, message: describeTypeError(error) });
  return { type: problems.length > 0 ? DYN : typeNamed(type), problems };
}

/** In `files.any(f, …)` the mistake is the loop's name, and `f` is unknown only because of it. */
function misnamedLoops(node: ASTNode): ExpressionProblem[] {
  const inner = childrenOf(node).flatMap(misnamedLoops);
  if (node.op !== "rcall" || node.args[2][0]?.op !== "id" || node.args[2].length < 2) return inner;
  const message = noSuchFunction(node.args[0]);
  return message ? [...inner, { offset: node.pos, message }] : inner;
}

/** The type at the end of a path. The library would stop at the first unknown name, and overlook those in `has`. */
function follow({ path, offsets }: Reference, types: ScopeTypes, problems: ExpressionProblem[]): ValueType {
  let type = own(types.variables, path[0]);
  if (!type) {
    problems.push({ offset: offsets[0] ?? 0, ...noSuchVariable(path[0], types) });
    return DYN;
  }
  for (const [index, key] of path.slice(1).entries()) {
    const member: ValueType | undefined = memberType(type, key);
    if (!member) {
      const holder = showPath([path[0], ...path.slice(1, index + 1)]);
      const message = own(types.absent ?? {}, `${holder}.${key}`) ?? noSuchField(holder, type, String(key));
      problems.push({ offset: offsets[index + 1] ?? 0, message });
      return DYN;
    }
    type = member;
  }
  return type;
}

function checkRegex(pattern: string): void {
  if (pattern.includes("\b"))
    throw new ExpressionError('in quotes, \\b is a backspace; write the pattern as r"\\bword"');
  checkPattern(pattern);
}

function checkGlob(glob: string): void {
  if (/(?<!\\)(?:!\(|[?*+@]\([^()]*\|)/.test(glob)) {
    throw new ExpressionError('a glob has no (a|b) or !(a). Write {a,b} for a choice, and ["**", "!a"] to leave out');
  }
  const regex = globToRegex(glob.replace(/^!/, ""));
  if (glob.includes("[")) checkPattern(regex);
}

/** What each function will make of its first argument, which can be tried now if it is written out. */
const LITERAL_READERS: Record<string, (text: string) => unknown> = {
  matches: checkRegex,
  extract: checkRegex,
  extractAll: checkRegex,
  replaceRegex: checkRegex,
  glob: checkGlob,
  int: toInt,
  double: toDouble,
  duration: readDuration,
  timestamp: (text) => readTime(text, "UTC"),
  format: checkWrittenFormat,
  startOf: readPeriodName,
  endOf: readPeriodName,
};

function checkLiterals(node: ASTNode, problems: ExpressionProblem[]): void {
  for (const child of childrenOf(node)) checkLiterals(child, problems);
  if (node.op !== "call" && node.op !== "rcall") return;
  const read = own(LITERAL_READERS, node.args[0]);
  const argument = node.op === "call" ? node.args[1].at(-1) : node.args[2][0];
  if (!read || !argument) return;
  const literals = argument.op === "list" ? argument.args : [argument];
  const leavesOut = ({ op, args }: ASTNode): boolean => op === "value" && `${args}`.startsWith("!");
  if (read === checkGlob && literals.length > 0 && literals.every(leavesOut)) {
    const message = 'a glob with ! only leaves out; add one that takes in, as in ["**", "!docs/**"]';
    problems.push({ offset: argument.start, message });
  }
  for (const literal of literals) {
    try {
      if (literal.op === "value" && typeof literal.args === "string") read(literal.args);
    } catch (error) {
      problems.push({ offset: literal.start, message: messageOf(error) });
    }
  }
}
