/** What is valid in a template or an expression, and yet seldom what its author meant. Each gives a warning. */
import type { ASTNode } from "@marcbachmann/cel-js";
import { checkExpression } from "../expressions/check.ts";
import { doubtAboutFormat } from "../expressions/date-formats.ts";
import { childrenOf, parse, STRING_LITERAL } from "../expressions/syntax.ts";
import type { ScopeTypes } from "../expressions/types.ts";
import { holesIn, parseTemplate } from "../templates/template.ts";

const COMMENTED_CODE =
  "all after // is a comment, also where YAML has joined lines; to keep them apart, write them after a |";

/** For an expression that has passed the check. */
export function expressionWarnings(source: string): string[] {
  const warnings = formatsIn(parse(source)).flatMap((text) => doubtAboutFormat(text) ?? []);
  return endsInCommentedCode(source) ? [...warnings, COMMENTED_CODE] : warnings;
}

function formatsIn(node: ASTNode): string[] {
  const argument = node.op === "rcall" && node.args[0] === "format" ? node.args[2][0] : undefined;
  return [...childrenOf(node).flatMap(formatsIn), ...(argument?.op === "value" ? [String(argument.args)] : [])];
}

function endsInCommentedCode(source: string): boolean {
  if (source.trim().includes("\n")) return false;
  const code = source.replace(new RegExp(STRING_LITERAL, "gs"), "");
  return code.includes("//") && /&&|\|\|/.test(code.slice(code.indexOf("//")));
}

/** A variable's field as the whole text, or in single braces. */
const UNBRACED = /^([a-z]+(?:\.\w+)+)$|(?<!\{)\{ ?([a-z]+(?:\.\w+)+) ?\}(?!\})/;

/** For a text whose `{{ }}` have passed the check. */
export function templateWarnings(text: string, types: ScopeTypes): string[] {
  const warnings: string[] = [];
  const [, alone, braced] = UNBRACED.exec(text) ?? [];
  const name = alone ?? braced;
  if (name && checkExpression(name, types).problems.length === 0) {
    warnings.push(`${name} stays as it is written; for its value, write {{ ${name} }}`);
  }
  for (const { source, offset } of holesIn(parseTemplate(text))) {
    warnings.push(...expressionWarnings(source));
    // A $ before a number is a price. Before a text, it was probably copied from GitHub Actions' `${{ }}`.
    const followsDollar = text[offset - 3] === "$" && source.trim() !== '"{{"';
    if (followsDollar && checkExpression(source, types).type.kind === "string") {
      warnings.push(`the $ before {{${source}}} is written out too; remove it, or write {{ "$" }} if it is meant`);
    }
  }
  if (text.includes(".isoWeek()") && text.includes(".year()")) {
    warnings.push(
      "1 January 2027 is in week 53 of 2026, and year() gives 2027; write isoWeekYear() for the week's year",
    );
  }
  return warnings;
}
