/** What definitions would make of one event, with nothing read from the network. */

import { UserError } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import type { Catalogue } from "../catalogue.ts";
import { unknownName } from "../definitions/messages.ts";
import { standInSchema } from "../definitions/typed-values.ts";
import type { EventEnvelope } from "../event.ts";
import { mapValues } from "../expressions/types.ts";
import { conform, type Path } from "../files/conform.ts";
import type { PlanInputs } from "../plan.ts";
import { judgeCancelOn } from "../waits/cancellations.ts";
import { type Rehearsal, rehearseEvent } from "./rehearse.ts";
import type { ModelInputs } from "./rehearse-instruction.ts";

/** The key whose wait a rule's `cancel_on` would cancel, or the reason why it would cancel none. */
export type Cancel = { definition: string; rule: string; key: string | null; reason: string | null };

export interface Simulation {
  event: EventEnvelope;
  rehearsal: Rehearsal;
  cancels: Cancel[];
}

export async function simulateEvent(
  catalogue: Catalogue,
  event: EventEnvelope,
  inputs: PlanInputs & ModelInputs,
): Promise<Simulation> {
  const rehearsal = await rehearseEvent(catalogue, event, inputs);
  const cancels = (await judgeCancelOn(event, catalogue)).map((result): Cancel => {
    const origin = { definition: result.definition.id, rule: result.rule.id };
    if ("key" in result) return { ...origin, key: result.key, reason: null };
    return { ...origin, key: null, reason: "error" in result ? result.error : result.whyNot() };
  });
  return { event, rehearsal, cancels };
}

/**
 * Holds each value to its source, as in a `test` fence. `origin` says where they are from. A name that no source has
 * only goes to `warn`, since the values may also serve definitions that are not simulated.
 */
export function checkStandIns(
  values: JsonObject,
  origin: string,
  { definitions }: Catalogue,
  warn: (message: string) => void,
): JsonObject {
  const sources = [...definitions.values()].flatMap((one) =>
    [one, ...one.rules].flatMap((owner) => owner.context_sources),
  );
  const names = sources.map((source) => source.name);
  return mapValues(values, (value, name) => {
    const named = sources.filter((source) => source.name === name);
    if (named.length === 0) {
      warn(`${origin}: ${unknownName("context source", name, names)}`);
      return value;
    }
    const mistakes: string[] = [];
    const report = (_path: Path, message: string): number => mistakes.push(`${origin}, in ${name}: ${message}`);
    const read = conform(standInSchema(named), value, { name, typedText: () => undefined, report });
    if (read.success && mistakes.length === 0) return read.data;
    throw new UserError(mistakes.join("\n"));
  });
}

export function allActive(catalogue: Catalogue): Catalogue {
  const definitions = [...catalogue.definitions].map(
    ([id, definition]) => [id, { ...definition, status: "active" }] as const,
  );
  return { ...catalogue, definitions: new Map(definitions) };
}
