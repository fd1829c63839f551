/** Keeps one definition's waits in memory, where a live service keeps them in Postgres. `test` and `backtest` share it. */
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition } from "../definition.ts";
import { causeOfEvents, type EventEnvelope } from "../event.ts";
import type { Cause, PlannedWait } from "../plan.ts";
import { type CancelOnResult, judgeCancelOn } from "../waits/cancellations.ts";
import { fatesOf, type WaitStart } from "../waits/fates.ts";
import { causeAfterWait } from "../waits/start.ts";
import type { Timeline } from "./timeline.ts";

export interface PlayedWait extends WaitStart {
  planned: PlannedWait;
  cause: Cause;
  status: "waiting" | "elapsed" | "cancelled" | "restarted" | "repeat";
  /** What cancelled or restarted it. Of a `repeat`, the cause of the wait that was kept. */
  endedBy: Cause | null;
}

interface Options {
  /** How long after its time a cause may still be told. All is played that much later, in the order in which it happened. */
  delay?: number;
  /** The end of the time that is played. A wait that outlasts it is given to `onEnd` as `waiting`. */
  until?: number;
  /** `after` is the cause of the run in which the rule acts, for a wait that has elapsed. */
  onEnd(wait: PlayedWait, after: Cause | null): Promise<void> | void;
}

/** `order` breaks ties in time. Tell it what an event cancels before what the same event starts. */
export interface WaitPlayer {
  start(cause: Cause, order: number, waits: PlannedWait[]): PlayedWait[];
  cancelBy(event: EventEnvelope, order: number): Promise<CancelOnResult[]>;
}

/** It forgets a wait when that has ended. */
export function createWaitPlayer(
  definition: ActivityDefinition,
  vocabulary: Vocabulary,
  timeline: Timeline,
  { delay = 0, until = Number.POSITIVE_INFINITY, onEnd }: Options,
): WaitPlayer {
  const catalogue = {
    ...vocabulary,
    definitions: new Map([[definition.id, { ...definition, status: "active" as const }]]),
  };
  /** By rule and key, one for each forge. */
  const open = new Map<string, PlayedWait[]>();
  const timers = new WeakMap<PlayedWait, () => void>();
  const nameOf = (rule: string, key: string | null): string => JSON.stringify([rule, key]);

  function playAt(at: number, order: number, run: () => Promise<void>): () => void {
    return timeline.later(at + delay, run, at, order);
  }

  async function end(wait: PlayedWait, status: PlayedWait["status"], endedBy: Cause | null): Promise<void> {
    const name = nameOf(wait.planned.rule, wait.planned.key);
    const others = (open.get(name) ?? []).filter((other) => other !== wait);
    if (others.length > 0) open.set(name, others);
    else open.delete(name);
    if (endedBy) timers.get(wait)?.();
    Object.assign(wait, { status, endedBy });
    await onEnd(wait, status === "elapsed" ? causeAfterWait(wait.cause, wait.planned) : null);
  }

  async function applyFates(rule: string, waits: PlayedWait[], cancelledBy: Cause | null): Promise<void> {
    const onRepeat = definition.rules.find(({ id }) => id === rule)?.wait?.on_repeat ?? "keep";
    for (const [wait, { status, other }] of fatesOf(waits, onRepeat)) {
      if (status !== "waiting") await end(wait, status, other?.cause ?? cancelledBy);
    }
  }

  async function begin(wait: PlayedWait): Promise<void> {
    const { rule, key, forge } = wait.planned;
    const earlier = open.get(nameOf(rule, key))?.find(({ planned }) => planned.forge === forge);
    if (earlier) await applyFates(rule, [earlier, wait], null);
    if (wait.status !== "waiting") return;
    if (key !== null) open.set(nameOf(rule, key), [wait, ...(open.get(nameOf(rule, key)) ?? [])]);
    const elapse = (): Promise<void> => end(wait, wait.until > until ? "waiting" : "elapsed", null);
    timers.set(wait, playAt(wait.until, Number.NEGATIVE_INFINITY, elapse));
  }

  return {
    start: (cause, order, waits) =>
      waits.map((planned) => {
        const times = { at: Date.parse(cause.now), order, until: Date.parse(planned.until), endedAt: null };
        const wait: PlayedWait = { ...times, planned, cause, cancellation: null, status: "waiting", endedBy: null };
        playAt(wait.at, order, () => begin(wait));
        return wait;
      }),

    async cancelBy(event, order) {
      const found = await judgeCancelOn(event, catalogue);
      for (const one of found) {
        if (!("key" in one)) continue;
        const cause = causeOfEvents([event]);
        const at = Date.parse(cause.now);
        playAt(at, order, async () => {
          for (const wait of open.get(nameOf(one.rule.id, one.key)) ?? []) {
            if (one.forge && wait.planned.forge && one.forge !== wait.planned.forge) continue;
            wait.cancellation = { at, order };
            await applyFates(one.rule.id, [wait], cause);
          }
        });
      }
      return found;
    },
  };
}
