/** A part of a file in which all expressions see the same variables. It checks them and reports at their lines. */
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition } from "../definition.ts";
import type { ValueType } from "../event.ts";
import { checkExpression } from "../expressions/check.ts";
import { BOOL, DYN, type ScopeTypes, STRING } from "../expressions/types.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { causesOf, type Narrowing, scopeTypes } from "../planning/scope-types.ts";
import { checkTemplate } from "../templates/check.ts";
import { isTemplate } from "../templates/template.ts";
import { doubtsAboutExpression, doubtsAboutTemplate } from "./doubts.ts";

/**
 * What the frontmatter gives the fences. When a trigger is wrong, `triggers` is empty,
 * and nothing that depends on them is reported.
 */
export interface Surroundings extends Pick<ActivityDefinition, "timezone" | "triggers" | "params" | "context_sources"> {
  vocabulary: Vocabulary;
  /** The frontmatter cannot be read. Expressions are not checked, as each name that it declares would be unknown. */
  unreadable?: boolean;
}

export class Place {
  private scope: ScopeTypes | undefined;

  constructor(
    readonly yaml: Yaml,
    readonly surroundings: Surroundings,
    private readonly narrowing: Narrowing = {},
  ) {}

  /** The same place with more variables. */
  with(more: Narrowing): Place {
    return new Place(this.yaml, this.surroundings, { ...this.narrowing, ...more });
  }

  condition(path: Path, source: string | null | undefined): void {
    this.expression(path, source, BOOL);
  }

  expression(path: Path, source: string | null | undefined, wanted?: ValueType): ValueType {
    if (!source || this.surroundings.unreadable) return DYN;
    const { type, problems } = checkExpression(source, this.types(), wanted);
    for (const { offset, message } of problems) {
      this.yaml.report(path, message, { offset });
    }
    if (problems.length === 0) this.warn(path, doubtsAboutExpression(source));
    return type;
  }

  template(path: Path, text: string | null | undefined): ValueType {
    if (this.surroundings.unreadable) return isTemplate(text) ? DYN : STRING;
    const { type, problems } = isTemplate(text) ? checkTemplate(text, this.types()) : { type: STRING, problems: [] };
    for (const { offset, message } of problems) this.yaml.report(path, message, { offset });
    if (text && problems.length === 0)
      this.warn(
        path,
        doubtsAboutTemplate(text, () => this.types()),
      );
    return type;
  }

  /**
   * The triggers that can get here, by name: event types, `schedule` and `manual`. With `lacking`, only those
   * that bring no event with that attribute.
   */
  causes(lacking?: string): string[] {
    const { eventTypes } = this.surroundings.vocabulary;
    const causes = causesOf(this.surroundings, this.narrowing.on);
    return lacking ? causes.filter((name) => !eventTypes.get(name)?.attributes[lacking]) : causes;
  }

  private warn(path: Path, messages: string[]): void {
    for (const message of new Set(messages)) this.yaml.report(path, message, { severity: "warning" });
  }

  private types(): ScopeTypes {
    this.scope ??= scopeTypes(this.surroundings, this.surroundings.vocabulary, this.narrowing);
    return this.scope;
  }
}
