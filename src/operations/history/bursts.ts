/** Keeps open bursts in memory, where a live run keeps them in Postgres. */
import { burstOf, MAX_BURST } from "../../engine/flow/debounce.ts";
import type { Vocabulary } from "../../language/catalogue.ts";
import type { ActivityDefinition } from "../../language/definition.ts";
import type { Timeline } from "../../language/testing/timeline.ts";
import type { NewEvent } from "../../store/events.ts";

/** One event, or a burst, in the order of arrival. */
export type Events = [Required<NewEvent>, ...Required<NewEvent>[]];

/** Hands the event to `start`: at once, or under a debounce with its burst when that ends. */
type Debounce = (
  definition: ActivityDefinition,
  event: Required<NewEvent>,
  start: (events: Events) => Promise<void> | void,
) => Promise<void>;

export function createDebounce(timeline: Timeline, vocabulary: Vocabulary): Debounce {
  const open = new Map<string, { events: Events; startsAt: Date; endsAt: Date }>();
  return async (definition, event, start) => {
    const since = timeline.now;
    const times = burstOf(definition, event.envelope, vocabulary, since);
    if (!times) return start([event]);
    const key = `${definition.id} ${times.forge} ${times.key}`;
    const joined = open.get(key);
    if (joined && joined.events.length < MAX_BURST) {
      joined.events.push(event);
      joined.startsAt = times.startsAt;
      return;
    }

    const burst = { ...times, events: [event] satisfies Events };
    open.set(key, burst);
    async function startIfDue(): Promise<void> {
      const at = Math.min(burst.startsAt.getTime(), burst.endsAt.getTime());
      if (at > timeline.now) return void timeline.later(at, startIfDue, since);
      if (open.get(key) === burst) open.delete(key);
      await start(burst.events);
    }
    await startIfDue();
  };
}
