/** What a backtest keeps of what happens in it: counts, and a bounded number of examples. */
import { toWall } from "../../language/calendar/zone.ts";

const MAX_EXAMPLES = 100;
const MAX_ERRORS = 20;

const NOTHING = {
  runs: 0,
  opened: 0,
  reopened: 0,
  repeated: 0,
  closed: 0,
  held: 0,
  stale: 0,
  throttled: 0,
  other_steps: 0,
  instructions: 0,
  errors: 0,
};
export type Counts = Record<keyof typeof NOTHING, number>;

export interface Subject {
  rule: string;
  /** Empty for a held step that names none. */
  repo: string;
  /** Null for a closing. For a held step that is no task, its action. */
  title: string | null;
  key: string | null;
  /** The cap that holds it. */
  reason?: string;
}

export type Happening =
  | ({ kind: "opened" | "reopened" | "repeated" | "closed" | "held" | "stale" } & Subject)
  | { kind: "errors"; rule: string; reason: string }
  | { kind: "runs" | "throttled" | "other_steps" | "instructions" };

/** The time of the cause, and its event: of a burst, the newest. */
export interface Moment {
  at: string;
  event_id: string | null;
}

export type Recorder = (happening: Happening, moment: Moment, arrival: number) => void;

export interface IssueChange extends Subject, Moment {
  kind: "opened" | "reopened" | "closed" | "held";
}

export interface Examples {
  count: number;
  /** The first ones. */
  items: IssueChange[];
}

export interface Tally {
  totals: Counts;
  /** The days with a run, in the draft's time zone. */
  days: ({ day: string } & Counts)[];
  issues: Examples;
  errors: ({ rule: string; reason: string; count: number } & Moment)[];
}

export function changeOf(happening: Happening, moment: Moment): IssueChange | null {
  if (!("repo" in happening)) return null;
  const { kind } = happening;
  return kind === "repeated" || kind === "stale" ? null : { ...happening, kind, ...moment };
}

function addExample(examples: Examples, change: IssueChange): void {
  if (++examples.count <= MAX_EXAMPLES) examples.items.push(change);
}

export function createTally(zone: string): { add(happening: Happening, moment: Moment): void; result(): Tally } {
  const totals = { ...NOTHING };
  const days = new Map<string, Counts>();
  const issues: Examples = { count: 0, items: [] };
  const errors = new Map<string, Tally["errors"][number]>();
  return {
    add(happening, moment) {
      const day = new Date(toWall(Date.parse(moment.at), zone)).toISOString().slice(0, 10);
      const counts = days.get(day) ?? { ...NOTHING };
      days.set(day, counts);
      counts[happening.kind] += 1;
      totals[happening.kind] += 1;

      const change = changeOf(happening, moment);
      if (change) addExample(issues, change);
      if (happening.kind !== "errors") return;
      const { rule, reason } = happening;
      const same = errors.get(`${rule} ${reason}`);
      if (same) same.count += 1;
      else if (errors.size < MAX_ERRORS) errors.set(`${rule} ${reason}`, { rule, reason, count: 1, ...moment });
    },
    result: () => ({
      totals,
      days: [...days].sort(([a], [b]) => (a < b ? -1 : 1)).map(([day, counts]) => ({ day, ...counts })),
      issues,
      errors: [...errors.values()],
    }),
  };
}

export type Side = "only_draft" | "only_synced";

/** The changes that one version makes and the other does not. A change waits for its like only until both are past it. */
export class Difference {
  readonly found: Record<Side, Examples> = {
    only_draft: { count: 0, items: [] },
    only_synced: { count: 0, items: [] },
  };
  readonly #unpaired = new Map<string, { side: Side; arrival: number; changes: IssueChange[] }>();

  add(side: Side, change: IssueChange, arrival: number): void {
    const name = JSON.stringify([change.at, change.event_id, change.kind, change.repo, change.title ?? change.key]);
    const entry = this.#unpaired.get(name) ?? { side, arrival, changes: [] };
    if (entry.side === side) entry.changes.push(change);
    else entry.changes.pop();
    if (entry.changes.length > 0) this.#unpaired.set(name, entry);
    else this.#unpaired.delete(name);
  }

  /** Both versions are done with what arrived before `time`. */
  settle(time: number): void {
    for (const [name, { side, arrival, changes }] of this.#unpaired) {
      if (arrival >= time) continue;
      for (const change of changes) addExample(this.found[side], change);
      this.#unpaired.delete(name);
    }
  }
}
