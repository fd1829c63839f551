/** The router's part in waits: it has events cancel them, and ends them once it has seen all that came before their time. */
import { type Loop, startLoop } from "../common/loop.ts";
import { endDueWaits, nextWaitDue } from "../engine/rule-waits/end.ts";
import { type CancellingEvent, cancelWaits } from "../engine/rule-waits/start.ts";
import { timeOf } from "../language/event.ts";
import { cancellationsBy } from "../language/waits/cancellations.ts";
import type { StoredCatalogue, StoredDefinition } from "../store/catalogue.ts";
import type { Queries } from "../store/database.ts";
import type { NewEvent } from "../store/events.ts";
import { type LagParts, measureLag, type Observed } from "./lag.ts";

const POLL_MS = 250;

/** A `cancel_on` that could not be evaluated, and so has cancelled nothing. */
export interface CancelFailure {
  event: string;
  definition: string;
  rule: string;
  error: string;
}

export async function applyCancellations(
  tx: Queries,
  catalogue: StoredCatalogue,
  events: NewEvent[],
): Promise<CancelFailure[]> {
  const cancelling: CancellingEvent[] = [];
  const failures: CancelFailure[] = [];
  for (const { envelope, seq } of events) {
    for (const found of await cancellationsBy(envelope, catalogue)) {
      const { rule } = found;
      const definition = found.definition as StoredDefinition;
      if ("key" in found) cancelling.push({ ...found, definition, at: new Date(timeOf(envelope)), seq });
      else failures.push({ event: envelope.id, definition: definition.id, rule: rule.id, error: found.error });
    }
  }
  await cancelWaits(tx, cancelling);
  return failures;
}

/** Ends one batch of due waits, and gives the time at which the next is due. */
export async function endWaits(
  parts: LagParts,
  observed: Observed = { workingSince: Date.now() },
): Promise<Date | true | null> {
  const { db, catalogues, log } = parts;
  const now = new Date();
  const due = await nextWaitDue(db);
  if (!due || due > now) return due;
  const { runs, faults } = await endDueWaits(db, catalogues, now, await measureLag(parts, observed));
  for (const run of runs) log.info({ run }, "A wait is over");
  for (const { lineage, error } of faults)
    log.error({ definition: lineage, err: error }, "Waits could not be ended, and will be tried again");
  return true;
}

export function startEndingWaits(parts: LagParts): Loop {
  const observed = { workingSince: Date.now() };
  const turn = (): Promise<unknown> =>
    endWaits(parts, observed).catch((error: unknown) => {
      observed.workingSince = Date.now();
      throw error;
    });
  return startLoop("Ending waits", POLL_MS, parts.log, turn, parts.db.changesTo("rule_waits"));
}
