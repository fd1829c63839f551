/** Fills in templates. A value is put in once, and is never read as a template itself. */
import type { ASTNode } from "@marcbachmann/cel-js";
import { cleanText } from "../events/values.ts";
import { ExpressionError, shorten } from "../expressions/error.ts";
import { Expression } from "../expressions/expression.ts";
import type { Scope } from "../expressions/scope.ts";
import { operandsOf } from "../expressions/syntax.ts";
import { textOf } from "../expressions/values.ts";
import type { Json } from "../json.ts";
import { memoizeWeakly } from "../memoize.ts";
import { joinChat } from "./chat.ts";
import { joinInert, type Piece } from "./inert.ts";
import { openFence } from "./placements.ts";
import type { Template } from "./template.ts";

/** In Markdown a longer value is cut, so that a huge event still gives its issue. Trackers take far less. */
const MAX_MARKDOWN_VALUE = 200_000;

/** Pays for what is written, so that a rule's whole output is bounded along with its work. */
export function written<Value extends Json>(value: Value, scope: Scope): Value {
  scope.budget.spend((typeof value === "string" ? value : JSON.stringify(value)).length);
  return value;
}

export function fillText(template: Template, scope: Scope): string {
  const texts = template.map((part) => (typeof part === "string" ? part : textOf(part.expression.json(scope))));
  return cleanText(written(texts.join(""), scope));
}

/** Each value stays inside its own part of the URL. No message shows the URL, which may hold a secret. */
export function fillUrl(template: Template, scope: Scope): string {
  const url = template
    .map((part) => (typeof part === "string" ? part : encodeURIComponent(fillText([part], scope))))
    .join("");
  // No encoding protects these: `%2e%2e` is read as `..` too.
  if (template.length > 1 && /^[^?#]*[/\\](\.|%2e){1,2}([/\\?#]|$)/i.test(url)) {
    throw new ExpressionError("the URL has . or .. in its path, which would change the address");
  }
  return url;
}

function fillPieces(template: Template, scope: Scope): Piece[] {
  return template
    .flatMap((part) => (typeof part === "string" ? { text: part, authored: true } : piecesOf(part.expression, scope)))
    .map((piece) => ({ ...piece, text: cleanText(written(piece.text, scope)) }));
}

export function fillChat(template: Template, scope: Scope): string {
  return joinChat(fillPieces(template, scope));
}

export function fillMarkdown(template: Template, scope: Scope, field: "title" | "body"): string {
  const pieces = fillPieces(template, scope);
  if (field === "body") return joinInert(closeFences(pieces));
  const line = pieces.map((piece) => ({ ...piece, text: piece.text.replace(/[\s\p{Cc}]+/gu, oneLine) }));
  return joinInert(line, field).trim();
}

/** A value that leaves its own fence open, as shortened notes often do, would turn the author's text into code. */
function closeFences(pieces: Piece[]): Piece[] {
  let before = "";
  return pieces.map(({ text, authored }) => {
    const fence = !authored && openFence(text) && !openFence(before) ? openFence(before + text) : null;
    const closed = fence ? `${text}\n${fence}\n` : text;
    before += closed;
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
  return [{ text: shorten(textOf(expression.json(scope)), MAX_MARKDOWN_VALUE), authored }];
}
