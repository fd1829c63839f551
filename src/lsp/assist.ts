/** Completion and hover, in the protocol's terms. */
import { type CompletionItem, CompletionItemKind, type Hover, type Position, type Range } from "vscode-languageserver";
import type { TextDocument } from "vscode-languageserver-textdocument";
import { type Check, suggestionsAt } from "./cursor.ts";
import type { Suggestion } from "./suggestion.ts";

const KINDS: Record<Suggestion["kind"], CompletionItemKind> = {
  key: CompletionItemKind.Property,
  value: CompletionItemKind.EnumMember,
  variable: CompletionItemKind.Variable,
  field: CompletionItemKind.Field,
  function: CompletionItemKind.Function,
  method: CompletionItemKind.Method,
  keyword: CompletionItemKind.Keyword,
};

/** In YAML, `forge.push` is one name. In an expression, `event.branch` is two. */
function letterOf({ kind }: Suggestion): RegExp {
  return kind === "key" || kind === "value" ? /[\w./@-]/ : /\w/;
}

function wordAt(text: string, offset: number, letter: RegExp): [start: number, end: number] {
  let [start, end] = [offset, offset];
  while (letter.test(text[start - 1] ?? "")) start--;
  while (letter.test(text[end] ?? "")) end++;
  return [start, end];
}

function rangeOf(document: TextDocument, start: number, end: number): Range {
  return { start: document.positionAt(start), end: document.positionAt(end) };
}

/** The editor filters them by what has been typed. */
export function complete(document: TextDocument, position: Position, check: Check): CompletionItem[] {
  const [text, offset] = [document.getText(), document.offsetAt(position)];
  return suggestionsAt(text, offset, check).map((suggestion, index) => {
    const { label, kind, type, description } = suggestion;
    const [start, end] = wordAt(text, offset, letterOf(suggestion));
    const newText = kind === "key" && text[end] !== ":" ? `${label}: ` : label;
    return {
      label,
      kind: KINDS[kind],
      detail: type?.split("\n", 1)[0],
      documentation: description ? { kind: "markdown", value: description } : undefined,
      // Fields before methods, and keys in the order of their schema.
      sortText: String(index).padStart(4, "0"),
      textEdit: { range: rangeOf(document, start, offset), newText },
    };
  });
}

/** Describes the word at the cursor, if completion would have offered it. */
export function hover(document: TextDocument, position: Position, check: Check): Hover | null {
  const [text, offset] = [document.getText(), document.offsetAt(position)];
  // At the end of a word, a bracket tells a function from a field of the same name.
  const [, wordEnd] = wordAt(text, offset, /\w/);
  const fitting = suggestionsAt(text, wordEnd, check).flatMap((suggestion) => {
    const [start, end] = wordAt(text, offset, letterOf(suggestion));
    return text.slice(start, end) === suggestion.label ? { ...suggestion, range: rangeOf(document, start, end) } : [];
  });
  const found = text[wordEnd] === "(" ? fitting.at(-1) : fitting[0];
  if (!found || !(found.type || found.description)) return null;
  const { label, kind, type, description, range } = found;
  const heading = kind === "function" || kind === "method" ? type : [label, type].filter(Boolean).join(": ");
  return { range, contents: { kind: "markdown", value: `\`\`\`\n${heading}\n\`\`\`\n\n${description ?? ""}`.trim() } };
}
