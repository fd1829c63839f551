/** Which of two causes of a key is the newer. A live run and `backtest` share it. */

import { digest } from "../../common/json.ts";
import { forgeEvent } from "../../language/events/forge.ts";
import type { Cause } from "../../language/plan.ts";
import { kindOf } from "../registry.ts";

const TIME = "time";
const NUMBER = "number";
/** In milliseconds, September 2001. */
const EARLIEST_TIME = 1e12;
const TIMESTAMP = /\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d)/g;

/** Where a cause stands among those of its key. */
export interface Position {
  order: number;
  /** What `order` counts: `time`, `number`, or the runs of one workflow file. Only orders of one scale compare. */
  scale: string;
  /** When what it reports began. This decides between scales. */
  beganAt: Date;
}

export interface KeyCause extends Position {
  /** Its place in the order of storage, which breaks a tie. */
  causeOrder: bigint;
  now: Date;
  receivedAt: Date;
  /** The rule gave an `order` of its own. */
  explicit: boolean;
  /** Its `order` was a time that had not come, so only its arrival says where it stands. */
  postdated: boolean;
  /** The issue has moved on from it, although the key's record does not show that. */
  outdated?: boolean;
}

/** The position of the last cause that was applied to a key. */
export interface LastCause {
  last_order: number | null;
  /** Null in a record from before scales were stored. */
  last_scale: string | null;
  last_began_at: Date | null;
  last_cause_order: bigint | null;
}

export function keyCauseOf(
  input: { order?: number; order_is_time?: boolean },
  cause: Cause,
  { causeOrder, receivedAt }: Pick<KeyCause, "causeOrder" | "receivedAt">,
): KeyCause {
  const { order = 0, order_is_time = false } = input;
  const now = new Date(Math.min(Date.parse(cause.now), receivedAt.getTime()));
  const explicit = order_is_time || order !== Date.parse(cause.now);
  const common = { order, beganAt: now, causeOrder, now, receivedAt, explicit, postdated: false };
  const time = explicit && !order_is_time ? futureTimeNumbered(order, cause, receivedAt) : order;
  if (time === undefined) return { ...common, scale: NUMBER, ...workflowRunOf(cause) };
  if (time <= receivedAt.getTime()) return { ...common, scale: TIME };
  return { ...common, scale: TIME, order: now.getTime(), postdated: true };
}

/** A number is known to be a time when the cause has that very time, and the number is its seconds or milliseconds. */
function futureTimeNumbered(order: number, cause: Cause, receivedAt: Date): number | undefined {
  if (order * 1000 <= receivedAt.getTime()) return undefined;
  return (JSON.stringify(cause).match(TIMESTAMP) ?? [])
    .map(Date.parse)
    .find((time) => time > receivedAt.getTime() && (order === time || Math.floor(order) === Math.floor(time / 1000)));
}

/** Where each workflow file numbers its runs by itself, each file is a scale of its own. */
function workflowRunOf(cause: Cause): Partial<Position> {
  const event = cause.kind === "event" ? cause.events.at(-1) : undefined;
  const from = event && forgeEvent(event);
  if (!event || !from?.forge.numbersRunsByFile || from.name !== "workflow.completed") return {};
  const { repo_full_name, workflow_path, created_at } = event.attributes;
  if (!workflow_path || typeof created_at !== "string") return {};
  const file = [repo_full_name, workflow_path, ...(kindOf(from.tracker) ? [] : [from.tracker])];
  return { scale: digest(file).slice(0, 8), beganAt: new Date(created_at) };
}

export function asLastCause({ order, scale, beganAt }: Position, causeOrder: bigint): LastCause {
  return { last_order: order, last_scale: scale, last_began_at: beganAt, last_cause_order: causeOrder };
}

export function isStale(key: LastCause, cause: KeyCause): boolean {
  if (cause.outdated) return true;
  if (key.last_cause_order === null) return false;
  const lead = cause.postdated ? 0 : leadOver(key, cause, cause.receivedAt);
  return lead === 0 ? cause.causeOrder < key.last_cause_order : lead < 0;
}

export function hasSameOrder(key: LastCause, cause: KeyCause): boolean {
  return key.last_order === cause.order && scaleOf(key, cause) === cause.scale && !cause.postdated;
}

/**
 * Above zero when the position is newer than the key's last, and zero when the two cannot be told apart. A time of the
 * key's that is later than `knownAt` came from a wrong clock or from a cause that was stored later, and says nothing.
 */
export function leadOver(key: LastCause, position: Position, knownAt: Date): number {
  if (key.last_order === null) return 1;
  const scale = scaleOf(key, position);
  const byTime = (time: number, last = Infinity): number => (last > knownAt.getTime() ? 0 : timeAfter(time, last));
  const byOrder = position.order - key.last_order;
  if (scale === position.scale) return scale === TIME ? byTime(position.order, key.last_order) : byOrder;
  const byBeginning = byTime(position.beganAt.getTime(), key.last_began_at?.getTime());
  // A number whose workflow file is not known may be of this file or of another.
  return scale === NUMBER && position.scale !== TIME ? Math.max(byOrder, byBeginning) : byBeginning;
}

/** Many senders give whole seconds, and such a time stands for any moment of its second. */
function timeAfter(time: number, last: number): number {
  return time - (time % 1000 === 0 ? last - (last % 1000) : last);
}

function scaleOf({ last_scale, last_order }: LastCause, other: Position): string {
  const wasTime = other.scale === TIME || (Number(last_order) >= EARLIEST_TIME && other.order < EARLIEST_TIME);
  return last_scale ?? (wasTime ? TIME : NUMBER);
}

/** Whether a clock that was ahead has written the position. */
export function liesAfter({ order, scale, beganAt }: Position, time: Date): boolean {
  return beganAt > time || (scale === TIME && order > time.getTime());
}
