/** A clock that goes through the past, so that bursts form as they did, or would have, when the events arrived. */
import { breathe } from "../../breathe.ts";
import type { Vocabulary } from "../../language/catalogue.ts";
import type { ActivityDefinition } from "../../language/definition.ts";
import { flowKey } from "../../language/planning/flow-key.ts";
import { MAX_BURST } from "../../routing/debounce.ts";
import { triggerFor } from "../../routing/trigger.ts";
import type { NewEvent } from "../../store/events.ts";

/** One event, or a burst, in the order of arrival. */
export type Events = [NewEvent, ...NewEvent[]];

interface Job {
  at: number;
  /** When it was asked for. */
  since: number;
  run(): Promise<void> | void;
}

export class Timeline {
  now = 0;
  readonly #jobs: Job[] = [];
  readonly #bursts = new Map<string, { events: Events; dueAt: number; endsAt: number }>();

  /** Has `run` called once the clock is at `at`. */
  later(at: number, run: Job["run"], since = this.now): void {
    this.#jobs.splice(this.#jobs.findLastIndex((job) => job.at <= at) + 1, 0, { at, since, run });
  }

  /** The clock never goes back. */
  async advance(to: number): Promise<void> {
    await breathe();
    for (let job = this.#jobs[0]; job && job.at <= to; job = this.#jobs[0]) {
      this.#jobs.shift();
      this.now = Math.max(this.now, job.at);
      await job.run();
      await breathe();
    }
    this.now = Math.max(this.now, to);
  }

  /** Everything that arrived before this time has been dealt with. */
  settledUntil(): number {
    return this.#jobs.reduce((earliest, job) => Math.min(earliest, job.since), this.now);
  }

  /** Hands the event to `start`: at once, or under a debounce with its burst when that ends. */
  async deliver(
    definition: ActivityDefinition,
    vocabulary: Vocabulary,
    event: NewEvent,
    start: (events: Events, lastArrival: number) => Promise<void> | void,
  ): Promise<void> {
    const debounce = triggerFor(definition, event.envelope)?.debounce;
    if (!debounce) return start([event], this.now);
    const key = `${definition.id} ${flowKey(definition, debounce.key, event.envelope, vocabulary)}`;
    const open = this.#bursts.get(key);
    if (open && open.events.length < MAX_BURST) {
      open.events.push(event);
      open.dueAt = this.now + debounce.wait;
      return;
    }

    const since = this.now;
    const burst = { events: [event] satisfies Events, dueAt: since + debounce.wait, endsAt: since + debounce.max_wait };
    const endIfDue = async (): Promise<void> => {
      const at = Math.min(burst.dueAt, burst.endsAt);
      if (at > this.now) return this.later(at, endIfDue, since);
      if (this.#bursts.get(key) === burst) this.#bursts.delete(key);
      await start(burst.events, burst.dueAt - debounce.wait);
    };
    this.#bursts.set(key, burst);
    await endIfDue();
  }
}
