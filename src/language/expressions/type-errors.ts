/** What the type checker found, in words for people and with the cure. */
import type { ASTNode, TypeError as CelTypeError, ParseError } from "@marcbachmann/cel-js";
import { nearest } from "../../common/nearest.ts";
import type { ValueType } from "../event.ts";
import { typeNamed } from "./declarations.ts";
import { checkingEnvironment } from "./environment.ts";
import { shorten } from "./error.ts";
import { lowerFirst, plainTypes } from "./messages.ts";
import { childrenOf, sourceOf } from "./syntax.ts";
import { describeType, own, type ScopeTypes } from "./types.ts";

function fieldsOf(type: ValueType): string[] {
  return type.kind === "object" ? Object.keys(type.fields) : [];
}

/** `ifForeign` is given when the text may be in another language altogether, and leaves out the advice for ours. */
export type ProblemText = { message: string; ifForeign?: string };

export function noSuchVariable(name: string, { variables, absent = {} }: ScopeTypes): ProblemText {
  const reason = own(absent, name);
  if (reason) return { message: reason };
  const fields = Object.entries(variables).flatMap(([holder, type]) => fieldsOf(type).map((field) => [field, holder]));
  const holders = new Map(fields.reverse().map(([field = "", holder]) => [field, `${holder}.${field}`]));
  const near = nearest(name, [...Object.keys(variables), "true", "false", "null", ...holders.keys()]);
  const meant = near && (own(variables, near) ? near : (holders.get(near) ?? near));
  if (meant) return { message: `unknown name "${name}": did you mean ${meant}?` };
  const [unknown, known] = [`unknown name "${name}".`, `The names here are ${Object.keys(variables).join(", ")}`];
  return { message: `${unknown} If it is text, put it in quotes. ${known}`, ifForeign: `${unknown} ${known}` };
}

export function noSuchField(holder: string, type: ValueType, name: string): string {
  if (type.kind !== "object") {
    const cure = /^(length|size|count)$/.test(name) ? `: write size(${holder})` : "";
    const method = cure === "" && overloadsOf(name).length > 0 ? `: write ${holder}.${name}()` : "";
    return `${holder} is ${describeType(type)}, which has no "${name}"${cure}${method}`;
  }
  const fields = fieldsOf(type);
  const partial = fields.filter((field) => field.split("_").includes(name));
  const near = nearest(name, fields) ?? (partial.length === 1 ? partial[0] : null);
  const start = `${holder} has no ${holder === "event" ? "attribute" : "field"} "${name}"`;
  if (near) return `${start}: did you mean ${near}?`;
  return fields.length > 0 ? `${start}. It has ${shorten(fields.join(", "), 400)}` : `${start}: it is empty`;
}

/** The library notes on each node the type that it found, and its messages alone do not say enough. */
function typeNameOf(node: ASTNode): string {
  return (node as { checkedType?: { name: string } }).checkedType?.name ?? "dyn";
}

function typeOf(node: ASTNode): ValueType {
  return typeNamed(typeNameOf(node));
}

function show(node: ASTNode): string {
  return shorten(sourceOf(node), 80);
}

function showWithType(node: ASTNode): string {
  const name = typeNameOf(node);
  if (name === "null") return name;
  return `${show(node)} (${name.startsWith("optional") ? "an optional: add .orValue(…)" : describeType(typeOf(node))})`;
}

export function describeTypeError({ code, summary, node: place }: ParseError | CelTypeError): string {
  const node = place as ASTNode | undefined;
  const [left, right] = node?.op ? childrenOf(node) : [];
  if (node && code === "invalid_comprehension_range") {
    const cure = typeOf(node).kind === "object" ? ": loop over its .keys() or .values()" : "";
    return `cannot loop over ${showWithType(node)}${cure}`;
  }
  if (node && code === "invalid_condition_type") return `expected true or false, but got ${showWithType(node)}`;
  if ((node?.op === "call" || node?.op === "rcall") && code === "no_matching_overload") return badCall(node);
  if (node?.op === "." && left) return noSuchField(show(left), typeOf(left), node.args[1]);
  if (node && left && (code === "invalid_logical_operand" || node.op === "!_")) {
    const culprit = right && /^(bool|dyn)$/.test(typeNameOf(left)) ? right : left;
    return `${node.op.replace("_", "")} needs true or false, but got ${showWithType(culprit)}`;
  }
  if (node && left && right && code === "no_such_overload") return badOperands(node.op, left, right);
  return lowerFirst(plainTypes(summary ?? "the expression is nested too deeply"));
}

function badOperands(operator: string, left: ASTNode, right: ASTNode): string {
  const [a, b] = [showWithType(left), showWithType(right)];
  const cure = cureFor(operator, left, right) ?? cureFor(operator === "in" ? "" : operator, right, left);
  const compares = /^[<>=!]/.test(operator);
  const problem = compares ? `cannot compare ${a} with ${b}` : `cannot use ${operator} on ${a} and ${b}`;
  return cure ? `${problem}: ${cure}` : problem;
}

function cureFor(operator: string, node: ASTNode, other: ASTNode): string | undefined {
  const kind = typeOf(node).kind;
  const otherKind = typeOf(other).kind;
  if (operator === "in") return otherKind === "string" ? `write ${show(other)}.contains(${show(node)})` : undefined;
  if (typeNameOf(other) === "null") return `an absent value reads as empty, and has(${show(node)}) tells them apart`;
  if (kind === "timestamp" && /^[+-]$/.test(operator)) return 'use duration("3d") or .addDays(3)';
  if (otherKind !== "string") return undefined;
  if (operator === "+") return `write string(${show(node)})`;
  if (kind === "timestamp" || kind === "duration") return `write ${kind}(${show(other)})`;
  if (kind === "list") return `write ${show(other)} in ${show(node)}`;
  const needsNoQuotes = other.op === "value" && /^(-?[\d.]+|true|false)$/.test(`${other.args}`);
  return needsNoQuotes ? `write ${other.args} without the quotes` : undefined;
}

function knownFunctions(): { name: string; signature: string }[] {
  return checkingEnvironment().getDefinitions().functions;
}

/** Without their result types. */
function overloadsOf(name: string): string[] {
  const overloads = knownFunctions().filter((known) => known.name === name);
  return overloads.map(({ signature }) => plainTypes(signature.replace(/:.*/, "")).replace(/\bast\b/g, "…"));
}

/** Names from JavaScript and Python that are too far from ours for a guess by spelling. */
const SYNONYMS: Record<string, string> = {
  includes: "contains",
  toLowerCase: "lower",
  toUpperCase: "upper",
  len: "size",
  length: "size",
  some: "exists",
  any: "exists",
  every: "all",
  existsOne: "exists_one",
  unique: "distinct",
  strftime: "format",
  week: "isoWeek",
  str: "string",
  toString: "string",
  coalesce: "default",
};

/** Null when there is one of that name. */
export function noSuchFunction(name: string): string | null {
  const names = knownFunctions().map((known) => known.name);
  if (names.includes(name)) return null;
  const near = own(SYNONYMS, name) ?? nearest(name, names);
  return `there is no function ${name}${near ? `: did you mean ${near}?` : ""}`;
}

function badCall(node: ASTNode & { op: "call" | "rcall" }): string {
  const name = node.args[0];
  const unknown = noSuchFunction(name);
  if (unknown) return unknown;
  const overloads = overloadsOf(name);
  const operands = childrenOf(node);
  const [receiver, needle] = operands;
  const inList = name === "contains" && receiver && needle && typeOf(receiver).kind === "list";
  const cure = inList ? `Write ${show(needle)} in ${show(receiver)}` : `Its forms are ${overloads.join(", ")}`;
  return `cannot call ${name} like this, with ${operands.map(showWithType).join(" and ") || "nothing"}. ${cure}`;
}
