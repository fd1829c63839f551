import { Optional } from "@marcbachmann/cel-js";
import { isJsonObject, type Json } from "../../common/json.ts";
import type { WorkingCalendar } from "../calendar/due.ts";
import type { ValueType } from "../event.ts";
import { Budget } from "./budget.ts";
import { ExpressionError } from "./error.ts";
import { DYN, memberType, own } from "./types.ts";
import { asGiven, fromJson } from "./values.ts";

/** A variable and the fixed keys after it: `event.labels[0]` is `["event", "labels", 0]`. */
export type Path = readonly [string, ...(string | number)[]];

/** What reading a path gives: its value, an optional of it, its value or null, or whether it has one. */
export type ReadMode = "value" | "optional" | "nullable" | "has";

interface ScopeOptions {
  /** The declared types of the values. Those without one are read as their JSON says. */
  types?: Readonly<Record<string, ValueType>>;
  /** The zone and the days off of the date functions. Default: UTC, and weekends. */
  calendar?: WorkingCalendar;
  budget?: Budget;
  /** Throws for a path whose value is not known. As with any error, `false && …` is false all the same. */
  guard?: (path: Path) => void;
  /** Lists and objects already converted, for scopes that read the same JSON. */
  converted?: Map<object, unknown>;
  /** The variables of a template's loops, as CEL holds them. They hide others of their name. */
  bound?: ReadonlyMap<string, unknown>;
}

const PLAIN_CALENDAR: WorkingCalendar = { timezone: "UTC", triggers: [] };

export function showPath([name, ...keys]: Path): string {
  return name + keys.map((key) => (/^[a-z_]\w*$/i.test(`${key}`) ? `.${key}` : `[${JSON.stringify(key)}]`)).join("");
}

/** The values that expressions read. They stay JSON until a path names them, and are then converted once. */
export class Scope {
  readonly calendar: WorkingCalendar;
  readonly timezone: string;
  readonly budget: Budget;
  readonly #converted: Map<object, unknown>;
  #references: Set<string> | undefined;

  constructor(
    private readonly values: Readonly<Record<string, Json>>,
    private readonly options: ScopeOptions = {},
  ) {
    this.calendar = options.calendar ?? PLAIN_CALENDAR;
    this.timezone = this.calendar.timezone;
    this.budget = options.budget ?? new Budget();
    this.#converted = options.converted ?? new Map();
  }

  /** A scope with one more variable, on the same budget. */
  with(name: string, value: Json): Scope {
    const options = { ...this.options, budget: this.budget, converted: this.#converted };
    return new Scope({ ...this.values, [name]: value }, options);
  }

  /** A scope for one turn of a template's loop, on the same budget. */
  binding(values: ReadonlyMap<string, unknown>): Scope {
    const bound = new Map([...(this.options.bound ?? []), ...values]);
    return new Scope(this.values, { ...this.options, budget: this.budget, converted: this.#converted, bound });
  }

  /** What `ref` has given here, which a template keeps live. */
  get references(): Set<string> {
    this.#references ??= new Set();
    return this.#references;
  }

  read(path: Path, mode: ReadMode): unknown {
    if (this.options.bound?.has(path[0])) return readBound(this.options.bound.get(path[0]), path, mode);
    this.options.guard?.(path);
    let value = own(this.values, path[0]);
    if (value === undefined) throw new ExpressionError(`there is no ${path[0]} here`);
    let type = own(this.options.types ?? {}, path[0]) ?? DYN;

    for (let depth = 1; depth < path.length; depth++) {
      const key = path[depth] ?? "";
      const member: Json | undefined = memberOf(value, key);
      const declared = type.kind === "object" && memberType(type, key) !== undefined;
      if (member === undefined && !declared && mode === "value") throw missing(path, depth, value);
      value = member;
      type = memberType(type, key) ?? DYN;
    }

    if (mode === "value") return this.#convert(value, type);
    return unlessAbsent(value, mode, () => this.#convert(value, type));
  }

  #convert(value: Json | undefined, type: ValueType): unknown {
    if (typeof value !== "object" || value === null) return fromJson(value, type);
    if (!this.#converted.has(value)) this.#converted.set(value, fromJson(value, type));
    return this.#converted.get(value);
  }
}

function unlessAbsent(found: unknown, mode: Exclude<ReadMode, "value">, convert: () => unknown): unknown {
  const present = found !== undefined && found !== null;
  if (mode === "has") return present;
  if (mode === "nullable") return present ? convert() : null;
  return present ? Optional.of(convert()) : Optional.none();
}

function readBound(variable: unknown, path: Path, mode: ReadMode): unknown {
  let value = variable;
  for (let depth = 1; depth < path.length; depth++) {
    const [holder, key] = [mode === "value" ? value : asGiven(value), path[depth]];
    if (holder instanceof Map) value = holder.get(typeof key === "number" ? BigInt(key) : key);
    else value = Array.isArray(holder) && typeof key === "number" ? holder[key] : undefined;
    if (value === undefined && mode === "value") throw missing(path, depth, holder);
  }
  return mode === "value" ? value : unlessAbsent(value, mode, () => value);
}

function memberOf(value: Json | undefined, key: string | number): Json | undefined {
  if (isJsonObject(value)) return own(value, String(key));
  return Array.isArray(value) && typeof key === "number" ? value[key] : undefined;
}

function missing(path: Path, depth: number, parent: unknown): ExpressionError {
  const name = showPath([path[0], ...path.slice(1, depth)]);
  const lack = Array.isArray(parent) ? `has ${parent.length} items` : `has no "${path[depth]}"`;
  return new ExpressionError(
    `${name} ${parent === null ? "is null" : lack}. If it may be absent, write default(${showPath(path)}, …)`,
  );
}
