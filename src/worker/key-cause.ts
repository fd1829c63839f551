import type { Cause } from "../language/plan.ts";
import type { Queries } from "../store/database.ts";
import { type KeyCause, keyCauseOf } from "../trackers/keyed/order.ts";
import type { LoadedRun } from "./load.ts";

/** Where a step of this run stands among the causes of its key. */
export async function keyCauseIn(
  queries: Queries,
  { cause_order: causeOrder, event_seqs, created_at }: LoadedRun["run"],
  cause: Cause,
  input: Parameters<typeof keyCauseOf>[0],
): Promise<KeyCause> {
  // The end of a wait is a cause of its own, which arrives when its run is queued.
  const seqs = cause.wait ? [] : event_seqs;
  const events = await queries.event.aggregate({ where: { seq: { in: seqs } }, _max: { received_at: true } });
  const receivedAt = new Date(Math.min(Number(events._max.received_at ?? created_at), Date.now()));
  return keyCauseOf(input, cause, { causeOrder, receivedAt });
}
