import { UserError } from "../errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../json.ts";
import { nearest } from "../nearest.ts";

/** A mistake in a YAML mapping, at the key that `path` leads to. */
export interface KeyProblem {
  path: (string | number)[];
  severity: "error" | "warning";
  message: string;
}

/** A value as read from a file. It is null when a problem is an error. */
export interface Checked<T> {
  value: T | null;
  problems: KeyProblem[];
}

/** Refuses a value. `Keys` turns this into a problem at the key being read. */
export function refuse(message: string): never {
  throw new UserError(message, "invalid");
}

/** `; did you mean "x"?`, or nothing. */
export function suggestion(typed: string, candidates: Iterable<string>): string {
  const close = nearest(typed, candidates);
  return close === null ? "" : `; did you mean "${close}"?`;
}

export function asText(value: Json): string {
  if (typeof value !== "string" && typeof value !== "number") refuse(`expected text, not ${JSON.stringify(value)}`);
  return String(value).trim() || refuse("it is empty");
}

export function oneOf<Choice extends string>(choices: readonly Choice[]): (text: string) => Choice {
  return (text) =>
    choices.find((choice) => choice === text.toLowerCase()) ??
    refuse(`"${text}" is not one of ${choices.join(", ")}${suggestion(text, choices)}`);
}

/** Reads the keys of one mapping and gathers every problem. A key that is absent or wrong reads as undefined. */
export class Keys {
  constructor(
    private readonly raw: JsonObject,
    known: readonly string[],
    private readonly path: KeyProblem["path"] = [],
    private readonly problems: KeyProblem[] = [],
  ) {
    for (const key of Object.keys(raw).filter((name) => !known.includes(name))) {
      const hint = suggestion(key, known) || `; the keys here are ${known.join(", ")}`;
      this.problems.push({ path: [...path, key], severity: "error", message: `unknown key "${key}"${hint}` });
    }
  }

  value<T>(key: string, read: (value: Json) => T): T | undefined {
    const value = this.raw[key];
    return value === undefined || value === null ? undefined : this.attempt([key], () => read(value));
  }

  text<T>(key: string, read: (text: string) => T): T | undefined {
    return this.value(key, (value) => read(asText(value)));
  }

  /** Reports a missing key, with an example of its value. */
  require(key: string, example: string): this {
    if ((this.raw[key] ?? null) === null) {
      const message = `"${key}" is required, as in ${key}: ${example}`;
      this.problems.push({ path: this.path, severity: "error", message });
    }
    return this;
  }

  /** One value counts as a list of one. */
  list<T>(key: string, limit: number, read: (item: Json, index: number) => T | undefined): T[] {
    const items = [this.raw[key] ?? []].flat();
    if (items.length > limit) {
      this.report("error", key, `it has ${items.length} entries, and the limit is ${limit}`);
      return [];
    }
    return items.flatMap((item, index) => this.attempt([key, index], () => read(item, index)) ?? []);
  }

  nested(value: Json, known: readonly string[], ...path: KeyProblem["path"]): Keys {
    if (!isJsonObject(value)) refuse(`expected a mapping with the keys ${known.join(", ")}`);
    return new Keys(value, known, [...this.path, ...path], this.problems);
  }

  report(severity: KeyProblem["severity"], key: string, message: string): void {
    this.problems.push({ path: [...this.path, key], severity, message: `${key}: ${message}` });
  }

  attempt<T>(path: [key: string, index?: number], read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      const place = [...this.path, ...path.filter((part) => part !== undefined)];
      this.problems.push({ path: place, severity: "error", message: `${path[0]}: ${error.message}` });
      return undefined;
    }
  }

  get failed(): boolean {
    return this.problems.some((problem) => problem.severity === "error");
  }

  result<T>(value: T | undefined): Checked<T> {
    return { value: this.failed ? null : (value ?? null), problems: this.problems };
  }
}
