/** What is valid in a template or an expression, and yet seldom what its author meant. Each gives a warning. */
import type { ASTNode } from "@marcbachmann/cel-js";
import { checkExpression } from "../expressions/check.ts";
import { doubtAboutFormat } from "../expressions/date-formats.ts";
import { childrenOf, parse, STRING_LITERAL } from "../expressions/syntax.ts";
import type { ScopeTypes } from "../expressions/types.ts";
import { splitTemplate } from "../templates/template.ts";

/** For an expression that has passed the check. */
export function doubtsAboutExpression(source: string): string[] {
  const doubts = source.includes("format")
    ? formatsIn(parse(source)).flatMap((text) => doubtAboutFormat(text) ?? [])
    : [];
  if (endsInCommentedCode(source)) {
    doubts.push(
      "all after // is a comment, also where YAML has joined lines; to keep them apart, write them after a |",
    );
  }
  return doubts;
}

function formatsIn(node: ASTNode): string[] {
  const argument = node.op === "rcall" && node.args[0] === "format" ? node.args[2][0] : undefined;
  return [...childrenOf(node).flatMap(formatsIn), ...(argument?.op === "value" ? [String(argument.args)] : [])];
}

function endsInCommentedCode(source: string): boolean {
  if (!source.includes("//") || source.trim().includes("\n")) return false;
  const code = source.replace(new RegExp(STRING_LITERAL, "gs"), "");
  return code.includes("//") && /&&|\|\|/.test(code.slice(code.indexOf("//")));
}

/** A variable's field as the whole text, or in single braces. */
const UNBRACED = /^([a-z]+(?:\.\w+)+)$|(?<!\{)\{ ?([a-z]+(?:\.\w+)+) ?\}(?!\})/;

/** For a text whose `{{ }}` have passed the check. */
export function doubtsAboutTemplate(text: string, types: () => ScopeTypes): string[] {
  const doubts: string[] = [];
  const [, alone, braced] = UNBRACED.exec(text) ?? [];
  const name = alone ?? braced;
  if (name && checkExpression(name, types()).problems.length === 0) {
    doubts.push(`${name} stays as it is written; for its value, write {{ ${name} }}`);
  }
  for (const hole of splitTemplate(text).filter((part) => typeof part !== "string")) {
    const { source, offset } = hole;
    doubts.push(...doubtsAboutExpression(source));
    // Before a number it is a price. Before a text it is the habit of GitHub Actions.
    if (
      text[offset - 3] === "$" &&
      source.trim() !== '"{{"' &&
      checkExpression(source, types()).type.kind === "string"
    ) {
      doubts.push(`the $ before {{${source}}} is written out too; remove it, or write {{ "$" }} if it is meant`);
    }
  }
  if (text.includes(".isoWeek()") && text.includes(".year()")) {
    doubts.push("1 January 2027 is in week 53 of 2026, and year() gives 2027; write isoWeekYear() for the week's year");
  }
  return doubts;
}
