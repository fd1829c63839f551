import * as z from "zod";
import { refuse } from "../../common/errors.ts";
import { formatDate, formatWall, readWall } from "../../language/calendar/instant.ts";
import { timeTriggerOf } from "../../language/calendar/occurrences.ts";
import { rotationAt } from "../../language/calendar/rotation.ts";
import { readSpan } from "../../language/calendar/span.ts";
import { listOfAtMost, optional, readBy } from "../../language/definitions/schema.ts";
import { defineSource } from "../descriptor.ts";
import { key } from "../keys.ts";

const MAX_ENTRIES = 1000;

export const rotation = defineSource({
  type: "rotation",
  description: "Whose turn it is. [Schedules](schedules.md#rotations) has an example.",
  keys(zone: string) {
    const start = readBy((typed) => formatWall(readWall(typed, zone)).replace("T00:00:00", ""));
    const date = readBy((typed) => formatDate(readWall(typed, zone)));
    const override = z
      .strictObject({ from: date, to: optional(date), member: readBy(readMember) })
      .transform(({ from, to, member }) => ({ from, to: to ?? from, member }))
      .refine(({ from, to }) => from <= to, { path: ["to"], message: 'it is before "from"' });
    return {
      members: key(listOfAtMost(MAX_ENTRIES, readBy(readMember)).check(z.minLength(1)), "In the order of their turns"),
      every: key(readBy(readTurnLength), "A turn's length, or `occurrence` for one each time the calendar fires"),
      start: key(start, "The local date or time at which the first member's turn begins"),
      overrides: key(listOfAtMost(MAX_ENTRIES, override).default([]), "Who stands in: `from`, `to` and `member`"),
    };
  },
  value: z.object({ current: z.string(), previous: z.string(), next: z.string() }),
  check({ every }, { yaml, fileScope }, path) {
    // With a wrong trigger there are none, and it is not known whether `every: occurrence` is right.
    if (every !== "occurrence" || fileScope.triggers.length === 0 || timeTriggerOf(fileScope)) return;
    yaml.report([...path, "every"], "every: `occurrence` needs a time trigger. Give a length, as in 1w");
  },
  reads: () => null,
  compute: (source, { cause, definition }) => rotationAt(source, cause, definition),
});

function readMember(member: string): string {
  return member.includes(",") ? refuse(`"${member}" holds a comma. Write a list, as in [ana, ben]`) : member;
}

function readTurnLength(length: string): string {
  if (length.toLowerCase() === "occurrence") return "occurrence";
  const span = readSpan(length);
  return ("months" in span ? span.months : span.milliseconds) > 0 ? length : refuse("a turn cannot be of no length");
}
