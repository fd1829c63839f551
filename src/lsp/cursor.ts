/** What may be typed at a place in a file. The file is checked with a mark there, and the checker says what it expected. */
import { type Block, type Expectation, observing } from "../language/files/observer.ts";
import type { Path } from "../language/files/yaml.ts";
import { parseYamlText } from "../language/files/yaml-parse.ts";
import { suggestInExpression, suggestInTemplate } from "./expressions.ts";
import { CURSOR, readableForms } from "./repair.ts";
import { suggestFromSchema } from "./schemas.ts";
import { merged, type Suggestion } from "./suggestion.ts";

/** Checks the file as if it had this text. */
export type Check = (text: string) => void;

interface Note {
  path: Path;
  expectation: Expectation;
}

/** One check of the block with the cursor. */
interface Reading {
  /** All its readable forms. */
  forms: string[];
  notes: Note[];
}

/** The cursor is in the value at `path`, or in a key of the mapping there. `text` is that value or key. */
interface Place {
  path: Path;
  isKey: boolean;
  text: string;
}

export function suggestionsAt(text: string, offset: number, check: Check): Suggestion[] {
  if (text.includes(CURSOR)) return [];
  for (const marked of closings(text.slice(0, offset) + CURSOR, text.slice(offset))) {
    const first = read(marked, check, 0);
    if (!first) continue;
    const readings = first.forms.map((_, index) => (index === 0 ? first : read(marked, check, index)));
    return merged(first.forms.flatMap((form, index) => suggestIn(form, readings[index]?.notes ?? [])));
  }
  return [];
}

/** The text as it is, and then with the fence or the frontmatter closed that the cursor may be in. */
function closings(before: string, after: string): string[] {
  const fence = before.match(/^ *(`{3,}|~{3,})(?= *\w.*$)/gm)?.at(-1);
  const closer = fence ?? (/^\s*---/.test(before) ? "---" : null);
  if (!closer) return [before + after];
  // What follows in the same block, up to the next fence or the end, may have a key such as `type`.
  const next = after.search(/[\r\n] *(```|~~~)/);
  const ends = [next < 0 ? after.length : next, after.search(/[\r\n]|$/)];
  return [before + after, ...ends.map((end) => `${before}${after.slice(0, end)}\n${closer}${after.slice(end)}`)];
}

/** Null when the cursor is in no block that the checker reads. */
function read(marked: string, check: Check, form: number): Reading | null {
  let reading: Reading | null = null;
  let own: Block | undefined;
  const spent = { work: 0 };
  const observer = {
    open(block: Block): Block {
      const forms = readableForms(block.text, spent);
      if (!block.text.includes(CURSOR)) return { ...block, text: forms[0] ?? block.text };
      reading = { forms, notes: [] };
      own = { ...block, text: forms[form] ?? block.text };
      return own;
    },
    note(block: Block, path: Path, expectation: Expectation): void {
      if (block === own) reading?.notes.push({ path, expectation });
    },
  };
  observing(observer, () => check(marked));
  return reading;
}

function suggestIn(form: string, notes: Note[]): Suggestion[] {
  const { value } = parseYamlText(form);
  const place = findCursor(value, []);
  if (!place) return [];
  const inExpression = place.isKey ? null : suggestByScope(place, notes);
  if (inExpression) return inExpression;

  const suggestions = notes.toReversed().flatMap(({ path, expectation }): Suggestion[] => {
    const rest = pathBelow(path, place.path);
    if (!rest || "scope" in expectation) return [];
    if ("schema" in expectation) {
      const start = valueAt(value, place.path.slice(0, place.path.length - rest.length));
      return suggestFromSchema(expectation.schema, start, rest, place.isKey);
    }
    if (rest.some((part) => typeof part === "string") || "keys" in expectation !== place.isKey) return [];
    const named = "keys" in expectation ? expectation.keys() : expectation.names();
    return named.map(({ name, description }) => ({ label: name, kind: place.isKey ? "key" : "value", description }));
  });
  const siblings = Object(valueAt(value, place.path));
  return place.isKey ? suggestions.filter(({ label }) => !Object.hasOwn(siblings, label)) : suggestions;
}

/** Null when the cursor is in no expression. */
function suggestByScope({ path, text }: Place, notes: Note[]): Suggestion[] | null {
  const upToCursor = (whole: string): string => whole.slice(0, whole.indexOf(CURSOR));
  // The later a note, the closer it is to the cursor.
  for (const { path: noted, expectation } of notes.toReversed()) {
    if (!("scope" in expectation)) continue;
    if ("expression" in expectation) {
      const { expression, scope } = expectation;
      if (expression.includes(CURSOR)) return suggestInExpression(upToCursor(expression), scope());
    } else {
      const template = expectation.template ?? (pathBelow(noted, path) ? text : "");
      if (template.includes(CURSOR)) return suggestInTemplate(upToCursor(template), expectation.scope());
    }
  }
  return null;
}

function findCursor(value: unknown, path: Path): Place | null {
  if (typeof value === "string") return value.includes(CURSOR) ? { path, isKey: false, text: value } : null;
  if (typeof value !== "object" || value === null) return null;
  for (const [key, part] of Object.entries(value)) {
    if (key.includes(CURSOR)) return { path, isKey: true, text: key };
    const found = findCursor(part, [...path, Array.isArray(value) ? Number(key) : key]);
    if (found) return found;
  }
  return null;
}

/** What is left of `path` after `start`, or null. The checker takes a single value for a list of one. */
function pathBelow(start: Path, path: Path): Path | null {
  let depth = 0;
  for (const part of start) {
    if (part === path[depth]) depth++;
    else if (part !== 0 || typeof path[depth] === "number") return null;
  }
  return path.slice(depth);
}

function valueAt(value: unknown, path: Path): unknown {
  return path.reduce((holder, part) => Object(holder)[part], value);
}
