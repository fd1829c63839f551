/** Checks a context source of the type `rotation`. */
import * as z from "zod";
import { formatDate, formatWall, readWall } from "../calendar/instant.ts";
import { timeTriggerOf } from "../calendar/occurrences.ts";
import { readSpan } from "../calendar/span.ts";
import type { ActivityDefinition, RotationSource } from "../definition.ts";
import { refuse } from "../errors.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { memoize } from "../memoize.ts";
import { listOfAtMost, optional, readBy, text } from "./schema.ts";

type Rotation = RotationSource & { name: string };

const MAX_ENTRIES = 1000;

const schemaIn = memoize(100, (zone: string): z.ZodType<Rotation> => {
  const date = readBy((typed) => formatDate(readWall(typed, zone)));
  const override = z
    .strictObject({ from: date, to: optional(date), member: readBy(readMember) })
    .transform(({ from, to, member }) => ({ from, to: to ?? from, member }))
    .refine(({ from, to }) => from <= to, { path: ["to"], message: 'it is before "from"' });
  return z.strictObject({
    name: text,
    type: z.literal("rotation"),
    members: listOfAtMost(MAX_ENTRIES, readBy(readMember)).check(z.minLength(1)),
    every: readBy(readTurnLength),
    start: readBy((typed) => formatWall(readWall(typed, zone)).replace("T00:00:00", "")),
    overrides: listOfAtMost(MAX_ENTRIES, override).default([]),
  });
});

export function readRotation(
  yaml: Yaml,
  path: Path,
  written: unknown,
  definition: Pick<ActivityDefinition, "timezone" | "triggers">,
): Rotation | null {
  const rotation = yaml.read(schemaIn(definition.timezone), path, written);
  // With a wrong trigger there are none, and it is not known whether `every: occurrence` is right.
  if (rotation?.every !== "occurrence" || definition.triggers.length === 0 || timeTriggerOf(definition))
    return rotation;
  yaml.report([...path, "every"], "every: `occurrence` needs a time trigger. Give a length, as in 1w");
  return null;
}

function readMember(member: string): string {
  return member.includes(",") ? refuse(`"${member}" holds a comma. Write a list, as in [ana, ben]`) : member;
}

function readTurnLength(length: string): string {
  if (length.toLowerCase() === "occurrence") return "occurrence";
  const span = readSpan(length);
  return ("months" in span ? span.months : span.milliseconds) > 0 ? length : refuse("a turn cannot be of no length");
}
