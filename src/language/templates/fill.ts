/** Fills in templates. A value is put in once, and is never read as a template itself. */
import type { ASTNode } from "@marcbachmann/cel-js";
import type { Json } from "../../common/json.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import { cleanText } from "../events/values.ts";
import { ExpressionError, shorten } from "../expressions/error.ts";
import { Expression } from "../expressions/expression.ts";
import type { Scope } from "../expressions/scope.ts";
import { operandsOf } from "../expressions/syntax.ts";
import { textOf } from "../expressions/values.ts";
import { joinChat } from "./chat.ts";
import { expand, type PlacedHole } from "./expand.ts";
import { joinInert, type Piece } from "./inert.ts";
import { openFence } from "./placements.ts";
import type { Template } from "./template.ts";

/** In Markdown a longer value is cut, so that a huge event still gives its issue. Trackers take far less. */
const MAX_MARKDOWN_VALUE = 200_000;

/** Charges the value's length to the rule's budget, which so limits its output as well as its work. */
export function written<Value extends Json>(value: Value, scope: Scope): Value {
  scope.budget.spend((typeof value === "string" ? value : JSON.stringify(value)).length);
  return value;
}

export function fillText(template: Template, scope: Scope): string {
  return cleanText(Array.from(expand(template, scope), (part) => textAt(part, scope)).join(""));
}

function textAt(part: string | PlacedHole, scope: Scope): string {
  return written(typeof part === "string" ? part : textOf(part.expression.json(part.scope)), scope);
}

/** Each value stays inside its own part of the URL. No message shows the URL, which may hold a secret. */
export function fillUrl(template: Template, scope: Scope): string {
  const url = Array.from(expand(template, scope), (part) => {
    const text = textAt(part, scope);
    return typeof part === "string" ? text : encodeURIComponent(cleanText(text));
  }).join("");
  // No encoding protects these: `%2e%2e` is read as `..` too.
  if (template.some((part) => typeof part !== "string") && /^[^?#]*[/\\](\.|%2e){1,2}([/\\?#]|$)/i.test(url)) {
    throw new ExpressionError("the URL has . or .. in its path, which would change the address");
  }
  return url;
}

function fillPieces(template: Template, scope: Scope): Piece[] {
  return Array.from(expand(template, scope), (part) => {
    const pieces = typeof part === "string" ? [{ text: part, authored: true }] : piecesOf(part.expression, part.scope);
    return pieces.map((piece) => ({ ...piece, text: cleanText(written(piece.text, scope)) }));
  }).flat();
}

export function fillChat(template: Template, scope: Scope): string {
  return joinChat(fillPieces(template, scope));
}

export function fillMarkdown(template: Template, scope: Scope, field: "title" | "body"): string {
  const pieces = fillPieces(template, scope);
  if (field === "body") return joinInert(closeFences(pieces, scope));
  const line = pieces.map((piece) => ({ ...piece, text: piece.text.replace(/[\s\p{Cc}]+/gu, oneLine) }));
  return joinInert(line, field).trim();
}

/** A value that leaves its own fence open, as shortened notes often do, would turn the author's text into code. */
function closeFences(pieces: Piece[], scope: Scope): Piece[] {
  let before = "";
  let line = "";
  return pieces.map(({ text, authored }) => {
    // No fence begins after a word or a `#`, so the items of a long list seldom need the whole text to be read.
    const mayOpen = !authored && (/[\r\n]/.test(text) || !/[\p{L}#]/u.test(line)) && openFence(text);
    if (mayOpen) scope.budget.spend(before.length);
    const fence = mayOpen && !openFence(before) ? openFence(before + text) : null;
    const closed = fence ? `${text}\n${fence}\n` : text;
    before += closed;
    const lineEnd = Math.max(closed.lastIndexOf("\n"), closed.lastIndexOf("\r"));
    line = (lineEnd < 0 ? line + closed : closed.slice(lineEnd + 1)).slice(-100);
    return { text: closed, authored };
  });
}

function oneLine(gap: string): string {
  return /[\p{Cc}\u2028\u2029]/u.test(gap) ? " " : gap;
}

const expressionAt = memoizeWeakly((node: ASTNode) => new Expression(node));

/** Text in quotes is the author's own, also in `urgent ? "@" + event.pusher : ""`, and so is a call of `mention`. */
function piecesOf(expression: Expression, scope: Scope): Piece[] {
  const { node } = expression;
  if (node.op === "?:") {
    const [condition, yes, no] = node.args;
    return piecesOf(expressionAt(expressionAt(condition).test(scope) ? yes : no), scope);
  }
  const operands = operandsOf(node, "+");
  if (operands.length > 1 && operands.some((operand) => operand.op === "value" && typeof operand.args === "string")) {
    return operands.flatMap((operand) => piecesOf(expressionAt(operand), scope));
  }
  const authored = node.op === "value" || (node.op === "call" && node.args[0] === "mention");
  scope.references.clear();
  const text = shorten(textOf(expression.json(scope)), MAX_MARKDOWN_VALUE);
  return authored || scope.references.size === 0 ? [{ text, authored }] : withLiveReferences(text, scope.references);
}

const WHOLE_REFERENCE = /(?<![\w./-])([\w./-]+[#!]\d+)(?!\w)/;

/** Only what `ref` gave in this very expression is live, however it was joined with other text. */
function withLiveReferences(text: string, references: ReadonlySet<string>): Piece[] {
  const pieces: Piece[] = [];
  for (const part of text.split(WHOLE_REFERENCE)) {
    const [authored, last] = [references.has(part), pieces.at(-1)];
    if (!authored && last?.authored === false) last.text += part;
    else pieces.push({ text: part, authored });
  }
  return pieces;
}
