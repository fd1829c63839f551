/** One version of a definition living through the past: the planner and the key logic of a live run, kept in memory. */
import { LRUCache } from "lru-cache";
import { causeOf, nextOccurrence, timeTriggerOf } from "../../language/calendar/occurrences.ts";
import type { Vocabulary } from "../../language/catalogue.ts";
import type { ActivityDefinition, Governance } from "../../language/definition.ts";
import { HOUR } from "../../language/duration.ts";
import { type EventEnvelope, timeOf } from "../../language/event.ts";
import type { Cause, PlanInputs, PlannedStep } from "../../language/plan.ts";
import { flowKey } from "../../language/planning/flow-key.ts";
import { createMatcher, type Matcher } from "../../language/planning/matcher.ts";
import { planRun } from "../../language/planning/plan-run.ts";
import { isKeyed } from "../../language/planning/repeats.ts";
import { foreseeRefusals } from "../../language/policy/foresee.ts";
import { countsAlone, governanceOf } from "../../language/policy/policy.ts";
import type { TaskSpec } from "../../language/task.ts";
import { causeOfEvents } from "../../language/testing/rehearse.ts";
import { triggerFor } from "../../routing/trigger.ts";
import { type NewEvent, sharedCauseIdOf } from "../../store/events.ts";
import { keyIdOf } from "../../store/steps.ts";
import {
  decideResolve,
  decideUpsert,
  isCounted,
  type KeyRecord,
  keyAfter,
  NEW_KEY,
  type Observed,
} from "../../trackers/keyed/decide.ts";
import { keyCauseOf } from "../../trackers/keyed/order.ts";
import { isTaskStep } from "../tasks.ts";
import type { Happening, Recorder, Subject } from "./tally.ts";
import type { Events, Timeline } from "./timeline.ts";

const CAPS = ["max_tasks_per_run", "max_tasks_per_hour"] as const;

const KINDS = {
  created: "opened",
  replaced: "opened",
  reopened: "reopened",
  repeated: "repeated",
  commented: "repeated",
  ignored: "repeated",
  resolved: "closed",
  stale: "stale",
  nothing_open: null,
} as const;

export interface TrialParts {
  timeline: Timeline;
  vocabulary: Vocabulary;
  inputs: PlanInputs;
  record: Recorder;
}

interface TrialRun {
  cause: Cause;
  /** Breaks a tie between causes of one time. */
  order: bigint;
  arrival: number;
  admitted: number;
  /** The rules and items of which a step has been admitted. */
  counted: Set<string>;
}

export class Trial {
  readonly #matcher: Matcher;
  readonly #caps: Governance;
  readonly #keys = new Map<string, KeyRecord & { title: string }>();
  /** The latest turns of each throttle key, and the latest admissions under the hourly cap. */
  readonly #turns = new Map<string, number[]>();
  readonly #admissions: number[] = [];
  /** The steps of rules without a key that recent events have had. */
  readonly #done = new LRUCache<string, true>({ max: 50_000 });
  #lastSeq = 0n;

  constructor(
    readonly definition: ActivityDefinition,
    readonly parts: TrialParts,
  ) {
    const definitions = new Map([[definition.id, { ...definition, status: "active" as const }]]);
    this.#matcher = createMatcher({ ...parts.vocabulary, definitions });
    this.#caps = governanceOf(definition, parts.vocabulary.policy);
  }

  /** Puts the occurrences of its calendar on the timeline, each when the one before is over. */
  schedule(after: number, until: number): void {
    const trigger = timeTriggerOf(this.definition);
    const next = trigger && nextOccurrence(trigger, after);
    if (!next || next.at > until) return;
    const fire = (): Promise<void> => {
      this.schedule(next.at, until);
      return this.#run({ cause: causeOf(next), order: this.#lastSeq, arrival: next.at });
    };
    this.parts.timeline.later(next.at, fire, next.at);
  }

  async receive(event: NewEvent): Promise<void> {
    this.#lastSeq = event.seq;
    // An unchanged repeat matters only for an issue that a person has closed or reopened, and here nobody does.
    if (event.envelope.repeat === "unchanged" || this.#matcher.match(event.envelope).length === 0) return;
    const { timeline, vocabulary } = this.parts;
    await timeline.deliver(this.definition, vocabulary, event, (events, arrival) =>
      this.#run({ cause: causeOfEvents(inTimeOrder(events)), order: events.at(-1)?.seq ?? 0n, arrival }),
    );
  }

  async #run(start: Pick<TrialRun, "cause" | "order" | "arrival">): Promise<void> {
    const run: TrialRun = { ...start, admitted: 0, counted: new Set() };
    const { definition } = this;
    const { timeline, vocabulary, inputs } = this.parts;
    const plan = await planRun(definition, run.cause, vocabulary, inputs);
    const { allowed, refusals } = foreseeRefusals({ definition, cause: run.cause, vocabulary }, plan.steps);
    this.#note(run, { kind: "runs" });
    for (const { rule, outcome, reason } of plan.outcomes) {
      if (outcome === "rule_eval_error") this.#note(run, { kind: "errors", rule, reason: reason ?? "" });
    }
    for (const { rule, reason, unless_private } of refusals) {
      if (unless_private === null) this.#note(run, { kind: "errors", rule, reason });
    }
    for (const _ of plan.instructions) this.#note(run, { kind: "instructions" });

    const steps = allowed.filter((step) => step.phase !== "on_failure" && this.#isNew(run.cause, step));
    const making = steps.filter((step) => step.action !== "issue.resolve");
    const turn = making.length + plan.instructions.length > 0 ? this.#bookTurn(run.cause) : timeline.now;
    if (turn <= timeline.now) return this.#performAll(run, steps);
    // A throttle never delays a `resolve`.
    this.#note(run, { kind: "throttled" });
    this.#performAll(
      run,
      steps.filter((step) => step.action === "issue.resolve"),
    );
    timeline.later(turn, () => this.#performAll(run, making), run.arrival);
  }

  /** A rule without a key acts once for a state, however often its sender reports it. */
  #isNew(cause: Cause, { rule, item, step }: PlannedStep): boolean {
    const [first] = cause.kind === "event" ? cause.events : [];
    if (!first || this.definition.rules.some((one) => one.id === rule && isKeyed(one))) return true;
    const id = `${sharedCauseIdOf(first)} ${rule} ${item} ${step}`;
    const repeats = cause.kind === "event" && cause.events.every(({ repeat }) => repeat) && this.#done.has(id);
    this.#done.set(id, true);
    return !repeats;
  }

  #bookTurn(cause: Cause): number {
    const { timeline, vocabulary } = this.parts;
    const event = cause.kind === "event" ? cause.events.at(-1) : undefined;
    const throttle = event && triggerFor(this.definition, event)?.throttle;
    if (!throttle) return timeline.now;
    const key = flowKey(this.definition, throttle.key, event, vocabulary);
    const turns = this.#turns.get(key) ?? [];
    const wholeLimitAgo = turns.length >= throttle.limit ? turns.shift() : undefined;
    const turn = Math.max(timeline.now, (wholeLimitAgo ?? -Infinity) + throttle.per);
    turns.push(turn);
    this.#turns.set(key, turns);
    return turn;
  }

  #performAll(run: TrialRun, steps: PlannedStep[]): void {
    const stopped = new Set<string>();
    for (const step of steps) {
      const group = `${step.rule} ${step.item}`;
      if (!stopped.has(group) && !this.#perform(run, group, step)) stopped.add(group);
    }
  }

  /** False when a cap holds the step, and with it the later ones of its rule and item. */
  #perform(run: TrialRun, group: string, { rule, action, input, origin }: PlannedStep): boolean {
    if (!isTaskStep(action)) {
      const about = { rule, repo: typeof input.repo === "string" ? input.repo : "", title: action, key: null };
      if ((countsAlone(action) || !run.counted.has(group)) && !this.#admit(run, group, about)) return false;
      this.#note(run, { kind: "other_steps" });
      return true;
    }
    const task = input as TaskSpec;
    const about = { rule, repo: task.repo, title: task.title ?? null, key: task.key ?? null };
    const id = task.key === undefined ? null : keyIdOf("", task.tracker ?? origin ?? "", task.repo, task.key);
    const key = (id !== null && this.#keys.get(id)) || { ...NEW_KEY, title: "" };
    const cause = keyCauseOf(task, run.cause, { causeOrder: run.order, receivedAt: new Date(run.arrival) });
    // Nobody but the definition closes an issue here.
    const observed: Observed =
      key.state === "none" ? null : { state: key.state === "open" ? "open" : "closed", title: key.title };
    const outcome =
      action === "issue.resolve" ? decideResolve(key, cause, observed) : decideUpsert(task, key, cause, observed);

    if (isCounted(outcome) && !this.#admit(run, group, about)) return false;
    const kind = KINDS[outcome];
    const title = kind === "opened" || kind === "reopened" ? task.title : key.title;
    if (id !== null) this.#keys.set(id, { ...keyAfter(key, cause, outcome), title });
    if (outcome === "replaced") this.#note(run, { kind: "closed", ...about, title: null });
    if (kind) this.#note(run, { kind, ...about });
    return true;
  }

  /** Counts a step against the caps, or notes that one of them holds it. */
  #admit(run: TrialRun, group: string, about: Subject): boolean {
    const { now } = this.parts.timeline;
    while ((this.#admissions[0] ?? now) <= now - HOUR) this.#admissions.shift();
    const used = { max_tasks_per_run: run.admitted, max_tasks_per_hour: this.#admissions.length };
    const full = CAPS.find((cap) => used[cap] >= this.#caps[cap]);
    if (full) {
      this.#note(run, { kind: "held", ...about, reason: `${full} is ${this.#caps[full]}` });
      return false;
    }
    run.admitted += 1;
    run.counted.add(group);
    this.#admissions.push(now);
    return true;
  }

  #note({ cause, arrival }: TrialRun, happening: Happening): void {
    const event_id = cause.kind === "event" ? (cause.events.at(-1)?.id ?? null) : null;
    this.parts.record(happening, { at: cause.now, event_id }, arrival);
  }
}

function inTimeOrder(events: Events): EventEnvelope[] {
  return events.map(({ envelope }) => envelope).sort((a, b) => Date.parse(timeOf(a)) - Date.parse(timeOf(b)));
}
