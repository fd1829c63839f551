import { Optional } from "@marcbachmann/cel-js";
import { ExpressionError } from "./error.ts";

// Work is counted and never timed, so that a rule gives the same result on every machine.
// One unit is a list element or this many characters: some tens of nanoseconds.
export const CHARACTERS_PER_UNIT = 16;

/** For one rule in one run: its condition and templates, over all of its items. */
export const RULE_WORK = 10_000_000;
/** For all the rules of one run, since a file may have thousands. */
export const RUN_WORK = 50_000_000;
/** For the router's test of one definition's conditions. What needs more is left to a run. */
export const ROUTING_WORK = 200_000;
/** For one delivery's mapping, enough to go through 25 MiB several times. */
export const MAPPING_WORK = 100_000_000;
/** For the patterns of one definition when it is checked, or of one value's schema: thousands of ordinary ones. */
export const PATTERN_WORK = 20_000_000;

const EXHAUSTED = new ExpressionError(
  "this takes more work than is allowed: loop over fewer items, nest fewer loops, or search a shorter text",
);

export class Budget {
  #paidFor: Set<string> | undefined;

  /** What it allows is also taken from `whole`. */
  constructor(
    private left: number = RULE_WORK,
    private readonly whole?: Budget,
  ) {}

  get exhausted(): boolean {
    return this.left < 0;
  }

  spend(units: number): void {
    if (!this.trySpend(units)) throw EXHAUSTED;
  }

  /** False when that was more than is left. */
  trySpend(units: number): boolean {
    this.left -= units;
    return this.left >= 0 && (this.whole?.trySpend(units) ?? true);
  }

  /** For work whose result is cached. It is paid for even when the cache is warm, or results would vary. */
  spendOnce(key: string, units: number): void {
    this.#paidFor ??= new Set();
    if (this.#paidFor.has(key)) return;
    this.spend(units);
    this.#paidFor.add(key);
  }

  /** Pays for one pass over a value. It stops as soon as the budget does, however often the value repeats a part. */
  weigh(value: unknown): void {
    if (typeof value === "string" || value instanceof Uint8Array) {
      this.spend(value.length / CHARACTERS_PER_UNIT);
    } else if (Array.isArray(value)) {
      this.spend(value.length);
      for (const element of value) this.weigh(element);
    } else if (value instanceof Map) {
      for (const entry of value) this.weigh(entry);
    } else if (value instanceof Optional && value.hasValue()) {
      this.weigh(value.value());
    }
  }
}
