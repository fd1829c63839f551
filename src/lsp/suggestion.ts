import type { ValueType } from "../language/event.ts";

/** Something that may be typed at a place. Completion lists these, and hover shows the one that is there. */
export interface Suggestion {
  label: string;
  kind: "key" | "value" | "variable" | "field" | "function" | "method" | "keyword";
  /** Its type, or a function's signatures, one in each line. */
  type?: string;
  /** Markdown. */
  description?: string;
}

/** As an event type declares it: `list<string>`. */
export function showType(type: ValueType): string {
  return "of" in type ? `${type.kind}<${showType(type.of)}>` : type.kind;
}

/** One for each label, with all that any of them says. */
export function merged(suggestions: Suggestion[]): Suggestion[] {
  const byLabel = new Map<string, Suggestion>();
  for (const next of suggestions) {
    const first = byLabel.get(next.label) ?? next;
    const [type, description] = [first.type ?? next.type, first.description || next.description];
    byLabel.set(next.label, { ...first, type, description });
  }
  return [...byLabel.values()];
}
