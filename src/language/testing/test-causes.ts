/** What happens in a `test` fence: its start, and its `later` events. */

import { dirname, resolve } from "node:path";
import { UserError } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import { formatInstant } from "../calendar/instant.ts";
import { causeAt } from "../calendar/occurrences.ts";
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition } from "../definition.ts";
import type { DefinitionTest, GivenEvents } from "../definitions/test-fence.ts";
import { causeOfEvents, type EventEnvelope } from "../event.ts";
import { normaliseDelivery } from "../events/delivery.ts";
import { addressed, readDeliveryFile } from "../events/delivery-file.ts";
import { readEnvelope } from "../events/envelope.ts";
import { own } from "../expressions/types.ts";
import { manualCause } from "../manual/by-hand.ts";
import type { Cause } from "../plan.ts";
import { compiledFor, pathsIn } from "../planning/compiled.ts";
import { eventsOf, reaches } from "../planning/evaluation.ts";
import { causesOf } from "../planning/scope-types.ts";

/** `path` is the definition's file, beside which deliveries are looked for. */
export async function firstCauses(
  { given, at }: DefinitionTest,
  definition: ActivityDefinition,
  path: string,
  vocabulary: Vocabulary,
): Promise<Cause[]> {
  switch (given.kind) {
    case "manual":
      return [(await manualCause(definition, given.params, at, vocabulary)).cause];
    case "schedule":
      return [causeAt(definition, Date.parse(at))];
    case "event":
      return [causeOfGiven(given, "test", at, vocabulary)];
    case "delivery": {
      const delivery = addressed(
        readDeliveryFile(resolve(dirname(path), given.file)),
        vocabulary.trackers,
        given.forge,
      );
      const read = normaliseDelivery(delivery, vocabulary.eventTypes, new Date(at));
      if ("reason" in read) throw new UserError(`${given.file} gives no event: ${read.reason}`);
      const taken = read.envelopes.filter(({ type }) => causesOf(definition).includes(type));
      if (taken.length > 0) return taken.map((event) => causeOfEvents([event]));
      throw new UserError(`${given.file} gives ${read.envelopes[0].type}, which is not a trigger of this definition`);
    }
  }
}

/** Unless it says otherwise, a later event is about the same thing as the first: it takes over its forge, and what the waits' keys read. */
export function laterCause(
  { type, events }: GivenEvents,
  { name, at }: { name: string; at: number },
  first: Cause[],
  definition: ActivityDefinition,
  vocabulary: Vocabulary,
): Cause {
  const keys = definition.rules.flatMap(({ wait }) => (wait ? [wait, ...wait.cancel_on].map(({ key }) => key) : []));
  const paths = pathsIn(keys, compiledFor(definition));
  const declared = vocabulary.eventTypes.get(type)?.attributes ?? {};
  const start = first.flatMap((cause) => eventsOf(cause)).at(-1);
  const inherited: JsonObject = Object.fromEntries(
    Object.entries(start?.attributes ?? {}).filter(
      ([attribute]) =>
        own(declared, attribute) && attribute !== "forge" && paths.some((path) => reaches(path, "event", attribute)),
    ),
  );
  const sourcesOf = (name = ""): string[] =>
    vocabulary.eventTypes.get(name)?.mappings.map(({ source }) => source) ?? [];
  const isSameKind = sourcesOf(type).some((source) => sourcesOf(start?.type).includes(source));
  if (start?.forge && isSameKind) inherited.forge = start.forge;
  const whole = events.map((attributes) => ({ ...inherited, ...attributes }));
  return causeOfGiven({ type, events: whole }, name, formatInstant(at), vocabulary);
}

function causeOfGiven({ type, events }: GivenEvents, name: string, timestamp: string, vocabulary: Vocabulary): Cause {
  return causeOfEvents(
    events.map((attributes, index): EventEnvelope => {
      const origin = { via: "local", id: `${name}-${index + 1}`, timestamp } as const;
      const read = readEnvelope({ type, attributes }, vocabulary.eventTypes, origin);
      if ("reason" in read) throw new UserError(read.reason);
      return read.envelope;
    }),
  );
}
