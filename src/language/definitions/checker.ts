/** Checks the expressions of one part of a file, which all see the same variables, and reports at their lines. */
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition } from "../definition.ts";
import type { ValueType } from "../event.ts";
import { type Checked, checkExpression } from "../expressions/check.ts";
import { BOOL, DYN, type ScopeTypes, STRING } from "../expressions/types.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { causesOf, type RuleScope, scopeTypes } from "../planning/scope-types.ts";
import { checkTemplate } from "../templates/check.ts";
import { isTemplate } from "../templates/template.ts";
import { expressionWarnings, templateWarnings } from "./warnings.ts";

/**
 * What the frontmatter gives the fences. When a trigger is wrong, `triggers` is empty,
 * and nothing that depends on them is reported.
 */
export interface FileScope extends Pick<ActivityDefinition, "timezone" | "triggers" | "params" | "context_sources"> {
  vocabulary: Vocabulary;
  /** The frontmatter cannot be read. Expressions are not checked, as each name that it declares would be unknown. */
  unreadable?: boolean;
}

export class ExpressionChecker {
  private scope: ScopeTypes | undefined;

  constructor(
    readonly yaml: Yaml,
    readonly fileScope: FileScope,
    readonly ruleScope: RuleScope = {},
  ) {}

  /** A checker whose expressions see more variables. */
  with(more: RuleScope): ExpressionChecker {
    return new ExpressionChecker(this.yaml, this.fileScope, { ...this.ruleScope, ...more });
  }

  condition(path: Path, source: string | null | undefined): void {
    this.expression(path, source, BOOL);
  }

  expression(path: Path, source: string | null | undefined, wanted?: ValueType): ValueType {
    if (!source || this.fileScope.unreadable) return DYN;
    this.yaml.expect(path, { expression: source, scope: () => this.types() });
    return this.report(path, checkExpression(source, this.types(), wanted), () => expressionWarnings(source));
  }

  template(path: Path, text: string | null | undefined): ValueType {
    if (!text || this.fileScope.unreadable) return isTemplate(text) ? DYN : STRING;
    this.expectTemplates(path, text);
    return this.report(path, checkTemplate(text, this.types()), () => templateWarnings(text, this.types()));
  }

  /** Tells an editor what the templates at and below `path` see, even if a mistake keeps them from being checked. */
  expectTemplates(path: Path, template?: string): void {
    this.yaml.expect(path, { template, scope: () => this.types() });
  }

  /**
   * The triggers that can get here, by name: event types, `schedule` and `manual`. With `lacking`, only those
   * that bring no event with that attribute.
   */
  causes(lacking?: string): string[] {
    const { eventTypes } = this.fileScope.vocabulary;
    const causes = causesOf(this.fileScope, this.ruleScope.on);
    return lacking ? causes.filter((name) => !eventTypes.get(name)?.attributes[lacking]) : causes;
  }

  /** Undefined in a rule without `for_each`. */
  itemType(): ValueType | undefined {
    return this.types().variables.item;
  }

  /** Warnings are looked for only where there is no error. */
  private report(path: Path, { type, problems }: Checked, findWarnings: () => string[]): ValueType {
    for (const { offset, message } of problems) this.yaml.report(path, message, { offset });
    if (problems.length > 0) return type;
    for (const message of new Set(findWarnings())) this.yaml.report(path, message, { severity: "warning" });
    return type;
  }

  private types(): ScopeTypes {
    this.scope ??= scopeTypes(this.fileScope, this.fileScope.vocabulary, this.ruleScope);
    return this.scope;
  }
}
