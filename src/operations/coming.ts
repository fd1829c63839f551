import { type Occurrence, occurrences } from "../language/calendar/occurrences.ts";
import type { TimeTrigger } from "../language/definition.ts";

/** The first `count` occurrences after a time, or as many as are left. */
export function comingOccurrences(trigger: TimeTrigger, after: number, count: number): Occurrence[] {
  const coming: Occurrence[] = [];
  for (const occurrence of occurrences(trigger, after)) if (coming.push(occurrence) === count) break;
  return coming;
}
