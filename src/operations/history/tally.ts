/** What a backtest keeps of what happens in it: counts, and a bounded number of examples. */
import { memoizeWeakly } from "../../common/memoize.ts";
import { pick } from "../../common/pick.ts";
import { toWall } from "../../language/calendar/zone.ts";

const MAX_EXAMPLES = 100;
const MAX_ERRORS = 20;
const MAX_TARGETS = 5000;

const NOTHING = {
  runs: 0,
  opened: 0,
  reopened: 0,
  repeated: 0,
  closed: 0,
  held: 0,
  stale: 0,
  throttled: 0,
  waits_started: 0,
  waits_cancelled: 0,
  waits_restarted: 0,
  waits_elapsed: 0,
  waits_open: 0,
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
  /** For a held step that names an issue. */
  number?: number;
}

export type Happening =
  | ({ kind: IssueChange["kind"] } & Subject)
  | { kind: "errors"; rule: string; reason: string }
  | { kind: "other_steps"; step: StepOnIssue | null }
  | { kind: Exclude<keyof Counts, IssueChange["kind"] | "errors" | "other_steps"> };

/** A step that names an issue or a pull request. */
export interface StepOnIssue {
  rule: string;
  action: string;
  repo: string;
  number: number;
}

/** The time of the cause, and its event: of a burst, the newest. */
export interface Moment {
  at: string;
  event_id: string | null;
  /** Whether all that its text can have come from is known to be public. */
  public: boolean;
}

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
  /** The days on which something happened, in the draft's time zone. */
  days: ({ day: string } & Counts)[];
  issues: Examples;
  /** The steps on existing issues, each once with its first time. `left_out` counts those past the list's limit. */
  steps: { items: (StepOnIssue & Moment & { count: number })[]; left_out: number };
  errors: ({ rule: string; reason: string; count: number } & Moment)[];
}

export function isIssueChange(happening: Happening & Moment): happening is IssueChange {
  return "repo" in happening;
}

function addExample(examples: Examples, change: IssueChange): void {
  if (++examples.count <= MAX_EXAMPLES) examples.items.push(change);
}

export function emptyTally(): Tally {
  return {
    totals: { ...NOTHING },
    days: [],
    issues: { count: 0, items: [] },
    steps: { items: [], left_out: 0 },
    errors: [],
  };
}

function momentOf(moment: Moment): Moment {
  return pick(moment, "at", "event_id", "public");
}

const listedSteps = memoizeWeakly((_steps: Tally["steps"]) => new Map<string, { count: number }>());

function addStep(steps: Tally["steps"], step: StepOnIssue, moment: Moment): void {
  const name = JSON.stringify(step);
  const same = listedSteps(steps).get(name);
  if (same) same.count += 1;
  else if (steps.items.length >= MAX_TARGETS) steps.left_out += 1;
  else {
    const item = { ...step, ...momentOf(moment), count: 1 };
    steps.items.push(item);
    listedSteps(steps).set(name, item);
  }
}

export function addToTally(
  { totals, days, issues, steps, errors }: Tally,
  happening: Happening & Moment,
  zone: string,
): void {
  const day = new Date(toWall(Date.parse(happening.at), zone)).toISOString().slice(0, 10);
  let counts = days.findLast((one) => one.day === day);
  if (!counts) {
    counts = { day, ...NOTHING };
    days.splice(days.findLastIndex((one) => one.day < day) + 1, 0, counts);
  }
  counts[happening.kind] += 1;
  totals[happening.kind] += 1;

  if (isIssueChange(happening)) addExample(issues, happening);
  if (happening.kind === "other_steps" && happening.step) addStep(steps, happening.step, happening);
  if (happening.kind !== "errors") return;
  const { rule, reason } = happening;
  const same = errors.find((error) => error.rule === rule && error.reason === reason);
  if (same) same.count += 1;
  else if (errors.length < MAX_ERRORS) errors.push({ rule, reason, count: 1, ...momentOf(happening) });
}

export type Side = "only_draft" | "only_synced";

/** The changes that one version makes and the other does not. A change is kept for pairing only until both are past its cause. */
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
  flushUntil(time: number): void {
    for (const [name, { side, arrival, changes }] of this.#unpaired) {
      if (arrival >= time) continue;
      for (const change of changes) addExample(this.found[side], change);
      this.#unpaired.delete(name);
    }
  }
}
