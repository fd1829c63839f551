/** Plays the past to one version of a definition. It uses the rules of a live run, and keeps their state in memory. */

import { LRUCache } from "lru-cache";
import { actionNamed } from "../../actions/registry.ts";
import { countedAtOf, fullCap, minuteOf } from "../../engine/flow/caps.ts";
import { nextTurn, throttleOf } from "../../engine/flow/throttle.ts";
import { keyIdOf } from "../../engine/steps.ts";
import { causeOf, nextOccurrence, timeTriggerOf } from "../../language/calendar/occurrences.ts";
import type { Catalogue, Vocabulary } from "../../language/catalogue.ts";
import type { ActivityDefinition } from "../../language/definition.ts";
import { causeOfEvents } from "../../language/event.ts";
import {
  type Cause,
  isError,
  type KeyInputs,
  type OpenKey,
  type PlanInputs,
  type PlannedStep,
} from "../../language/plan.ts";
import { needsNetwork } from "../../language/planning/context.ts";
import { eventsOf } from "../../language/planning/evaluation.ts";
import { planRun } from "../../language/planning/plan-run.ts";
import { foreseeRefusals } from "../../language/policy/foresee.ts";
import { isSurelyPublic } from "../../language/policy/guard-plan.ts";
import { governanceOf } from "../../language/policy/policy.ts";
import type { TaskSpec } from "../../language/task.ts";
import type { Timeline } from "../../language/testing/timeline.ts";
import { createWaitPlayer, type PlayedWait } from "../../language/testing/wait-player.ts";
import { candidatesFor } from "../../routing/route.ts";
import { causeIdOf, type NewEvent, stepCauseId } from "../../store/events.ts";
import { decideResolve, decideUpsert, isCounted, keyAfter, NEW_KEY } from "../../trackers/keyed/decide.ts";
import { keyCauseOf } from "../../trackers/keyed/order.ts";
import { isTaskStep } from "../tasks.ts";
import { createDebounce } from "./bursts.ts";
import type { Happening, Moment, Subject } from "./tally.ts";

/** What a live run has in its row. */
interface TrialRun {
  cause: Cause;
  causeId: string;
  causeOrder: bigint;
  receivedAt: Date;
  countedAt: Date;
  admitted: number;
}

/** Counts a step against the caps, and says whether it may go ahead. */
type Admit = (subject: Subject, isPublic?: boolean) => boolean;

export function createTrial(
  definition: ActivityDefinition,
  timeline: Timeline,
  vocabulary: Vocabulary,
  inputs: PlanInputs,
  record: (happening: Happening & Moment, arrival: number) => void,
  until = Number.POSITIVE_INFINITY,
): { schedule(after: number): void; receive(event: Required<NewEvent>): Promise<void> } {
  const definitions = new Map([[definition.id, { ...definition, status: "active" as const }]]);
  const catalogue: Catalogue = { ...vocabulary, definitions };
  const caps = governanceOf(definition, vocabulary.policy);
  const debounce = createDebounce(timeline, vocabulary);
  const keys = new Map<string, typeof NEW_KEY & { title: string; isPublic: boolean }>();
  const openKeys = new Map<string, OpenKey>();
  const keyInputs: KeyInputs = { open: async () => [...openKeys.values()], currentName: async ({ repo }) => repo };
  /** The latest `limit` turns of each throttle key. */
  const turns = new Map<string, Date[]>();
  const byMinute: Record<number, number> = {};
  const recentSteps = new LRUCache<string, true>({ max: 50_000 });
  // A burst's time is that of its newest event, and it is planned up to a debounce's wait after that.
  const delay = Math.max(...definition.triggers.map((one) => (one.type === "event" && one.debounce?.wait) || 0));
  const waits = createWaitPlayer(definition, vocabulary, timeline, { delay, until, onEnd: endWait });
  /** The ids of the events that look public, and come from a run that has read something private. */
  const tainted = new Set<string>();
  const readsOutside = [definition, ...definition.rules].some((owner) =>
    owner.context_sources.some((source) => needsNetwork(source)),
  );
  let lastSeq = 0n;
  let elapsed = 0;

  /** Puts the occurrences of its calendar on the timeline, each when the one before is over. */
  function schedule(after: number): void {
    const trigger = timeTriggerOf(definition);
    const next = trigger && nextOccurrence(trigger, after);
    if (!next || next.at > until) return;
    const fire = (): Promise<void> => {
      schedule(next.at);
      const [cause, at] = [causeOf(next), new Date(next.at)];
      return play({ cause, causeId: cause.now, causeOrder: lastSeq, receivedAt: at, countedAt: at, admitted: 0 });
    };
    timeline.later(next.at, fire, next.at);
  }

  async function receive(event: Required<NewEvent>): Promise<void> {
    lastSeq = event.seq;
    if (event.private_reads?.length && isSurelyPublic(event.envelope, vocabulary)) tainted.add(event.envelope.id);
    for (const result of await waits.cancelBy(event.envelope, Number(event.seq))) {
      if (!("error" in result)) continue;
      const source = { cause: causeOfEvents([event.envelope]), receivedAt: event.received_at };
      // The error may quote the event that started the wait.
      note(source, { kind: "errors", rule: result.rule.id, reason: result.error }, false);
    }
    if (candidatesFor(catalogue, event.envelope).length === 0) return;
    await debounce(definition, event, (events) => {
      const { seq: causeOrder, received_at: receivedAt } = events.at(-1) ?? event;
      const cause = causeOfEvents(events.map(({ envelope }) => envelope));
      const causeId = causeIdOf(event.envelope);
      return play({ cause, causeId, causeOrder, receivedAt, countedAt: countedAtOf(event), admitted: 0 });
    });
  }

  async function play(run: TrialRun): Promise<void> {
    const { cause } = run;
    const plan = await planRun(definition, cause, vocabulary, { ...inputs, keys: keyInputs });
    const { allowed, refusals } = foreseeRefusals({ definition, cause, vocabulary }, plan.steps);
    const errors = [...plan.outcomes.filter(isError), ...refusals.filter((one) => one.unless_private === null)];
    note(run, { kind: "runs" });
    for (const { rule, reason } of errors) note(run, { kind: "errors", rule, reason: reason ?? "" });
    for (const _ of plan.instructions) note(run, { kind: "instructions" });
    const newWaits = plan.waits.filter(({ rule, item }) => isNew(run, { rule, item, step: "" }));
    waits.start(cause, Number(run.causeOrder), newWaits);

    const steps = allowed.filter((step) => step.phase !== "on_failure" && isNew(run, step));
    const throttled = steps.filter((step) => !actionNamed(step.action).skipsThrottle);
    const turn = throttled.length + plan.instructions.length > 0 ? bookTurn(run) : timeline.now;
    if (turn <= timeline.now) return performAll(run, steps);
    note(run, { kind: "throttled" });
    const exempt = steps.filter((step) => actionNamed(step.action).skipsThrottle);
    performAll(run, exempt);
    timeline.later(turn, () => performAll(run, throttled), run.receivedAt.getTime());
  }

  async function endWait({ status, cause, endedBy, until }: PlayedWait, after: Cause | null): Promise<void> {
    if (status === "repeat") return;
    const at = new Date(until);
    note({ cause, receivedAt: at }, { kind: "waits_started" });
    const kind = status === "waiting" ? "waits_open" : (`waits_${status}` as const);
    note({ cause: after ?? endedBy ?? cause, receivedAt: at }, { kind });
    if (!after) return;
    const causeId = `wait ${++elapsed}`;
    await play({ cause: after, causeId, causeOrder: lastSeq, receivedAt: at, countedAt: at, admitted: 0 });
  }

  /** The ledger takes a step only once, and a cause starts a wait only once. */
  function isNew(
    { cause, causeId }: TrialRun,
    { rule, item, step }: Pick<PlannedStep, "rule" | "item" | "step">,
  ): boolean {
    const id = `${stepCauseId(definition, rule, cause, causeId)} ${rule} ${item} ${step}`;
    const known = recentSteps.has(id);
    recentSteps.set(id, true);
    return !known;
  }

  function bookTurn(run: TrialRun): number {
    const throttle = throttleOf(definition, run.cause, vocabulary);
    if (!throttle) return timeline.now;
    const name = `${throttle.forge} ${throttle.key}`;
    const latest = turns.get(name) ?? [];
    const turn = nextTurn(throttle, latest.at(-throttle.limit), run.countedAt, timeline.now);
    if (latest.push(turn.throttled_until) > throttle.limit) latest.shift();
    turns.set(name, latest);
    run.countedAt = turn.counted_at;
    return turn.throttled_until.getTime();
  }

  /** A step that a cap holds also stops the later ones of its rule and item. */
  function performAll(run: TrialRun, steps: PlannedStep[]): void {
    const groups = new Map<string, "counted" | "held">();
    for (const step of steps) {
      const group = `${step.rule} ${step.item}`;
      if (groups.get(group) === "held") continue;
      const admit: Admit = (subject, isPublic) => {
        const { counts } = actionNamed(step.action);
        if (counts === "never" || (counts === "with its task" && groups.has(group))) return true;
        const minute = minuteOf(run.countedAt);
        const reason = fullCap(caps, { inRun: run.admitted, minute, byMinute });
        groups.set(group, reason ? "held" : "counted");
        if (reason) note(run, { kind: "held", ...subject, reason }, isPublic);
        else {
          run.admitted += 1;
          byMinute[minute] = (byMinute[minute] ?? 0) + 1;
        }
        return !reason;
      };
      if (isTaskStep(step.action)) performTask(run, step, admit);
      else performOther(run, step, admit);
    }
  }

  function performOther(run: TrialRun, { rule, action, input }: PlannedStep, admit: Admit): void {
    const repo = typeof input.repo === "string" ? input.repo : "";
    const number = actionNamed(action).writesToTracker && typeof input.number === "number" ? input.number : undefined;
    if (!admit({ rule, repo, number, title: action, key: null })) return;
    note(run, { kind: "other_steps", step: number === undefined ? null : { rule, action, repo, number } });
  }

  function performTask(run: TrialRun, step: PlannedStep, admit: Admit): void {
    const task = step.input as TaskSpec;
    const subject = { rule: step.rule, repo: task.repo, title: task.title ?? null, key: task.key ?? null };
    const id = task.key === undefined ? null : keyIdOf("", task.tracker ?? step.origin ?? "", task.repo, task.key);
    const key = (id !== null && keys.get(id)) || { ...NEW_KEY, title: "", isPublic: true };
    // A rule that follows a list closes keys that earlier causes have given.
    const isPublic = key.isPublic && isPublicCause(run.cause);
    const cause = keyCauseOf(task, run.cause, run);
    // Nobody but the definition closes an issue here.
    const state = key.state === "open" ? "open" : "closed";
    const observed = key.state === "none" ? null : ({ state, title: key.title } as const);
    const resolves = actionNamed(step.action).key === "resolves";
    const outcome = resolves ? decideResolve(key, cause, observed) : decideUpsert(task, key, cause, observed);

    if (isCounted(outcome) && !admit(subject, isPublic)) return;
    const opens = outcome === "created" || outcome === "replaced" || outcome === "reopened";
    if (id !== null) {
      const after = keyAfter(key, cause, outcome);
      keys.set(id, { ...after, title: opens ? task.title : key.title, isPublic });
      const target = { tracker: task.tracker ?? step.origin, repo: task.repo, key: task.key ?? "" };
      if (after.state !== "open") openKeys.delete(id);
      else if (outcome !== "stale") openKeys.set(id, { ...target, rule: step.rule, list: task.list });
    }
    if (outcome === "replaced" || outcome === "resolved") {
      note(run, { kind: "closed", ...subject, title: null }, isPublic);
    }
    if (opens) note(run, { kind: outcome === "reopened" ? outcome : "opened", ...subject });
    else if (outcome === "stale") note(run, { kind: outcome });
    else if (!resolves) note(run, { kind: "repeated" });
  }

  function isPublicCause(cause: Cause): boolean {
    return (
      !readsOutside && eventsOf(cause).every((event) => !tainted.has(event.id) && isSurelyPublic(event, vocabulary))
    );
  }

  function note(
    { cause, receivedAt }: Pick<TrialRun, "cause" | "receivedAt">,
    happening: Happening,
    isPublic = isPublicCause(cause),
  ): void {
    const event_id = cause.kind === "event" ? (cause.events.at(-1)?.id ?? null) : null;
    record({ ...happening, at: cause.now, event_id, public: isPublic }, receivedAt.getTime());
  }

  return { schedule, receive };
}
