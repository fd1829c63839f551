/** A wait as people see it: what waits, until when, and what ended it. */
import type { Json } from "../common/json.ts";
import type { HeldFor } from "../engine/rule-waits/end.ts";
import type { WaitStatus } from "../engine/rule-waits/rows.ts";
import type { Run } from "../engine/runs.ts";
import type { RuleWait as WaitRow } from "../store/generated/client.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { type Outcome, type Summary, summaryOfRun } from "./explain/outcome.ts";
import { stepGroupsMaker } from "./step-groups.ts";

/** `router`: none has looked at it since its time came. */
export type WaitHold = HeldFor | "router";

export interface WaitItem {
  id: string;
  status: WaitStatus;
  definition: string;
  rule: string;
  key: string | null;
  /** The forge that its key belongs to. */
  forge: string | null;
  /** Its `for_each` item, until that is pruned. */
  item: Json;
  started_at: string;
  until: string;
  /** The run that started it. */
  run_id: string;
  /** The wait whose place it took. */
  restarts: string | null;
  /** Why it is still open although its time is up. */
  held_for: WaitHold | null;
  ended_at: string | null;
  /** The id of the event that cancelled it. */
  cancelled_by_event: string | null;
  /** The person who cancelled it. */
  cancelled_by: string | null;
  /** Of a `repeat`, the wait that was kept. Of one that was `restarted`, the one that took its place. */
  other_wait: string | null;
  /** Of one that has `elapsed`, the run in which the rule acts. */
  ending_run_id: string | null;
  /** How that run stands, as `explain` says it. It is `not_matched` when `still` was false. */
  outcome: Outcome | null;
  /** What ended it or what holds it, in a sentence. Null while it is open and its time has not come. */
  reason: string | null;
}

/** What a wait is held for, in words. */
export const HOLDS: Record<WaitHold, string> = {
  router: "a router to end it",
  routing: "earlier events to be routed",
  planning: "the runs of earlier events to be planned",
  "catch-up": "earlier events to be caught up",
  error: "another try after an error, which is in the router's log",
};

export function holdOf({ held_for }: Pick<WaitRow, "held_for">): WaitHold {
  return (held_for as HeldFor | null) ?? "router";
}

/** Reads what these waits' items need from other rows, for all of them at once. */
export async function waitItemsOf(store: CatalogueStore, rows: WaitRow[]): Promise<WaitItem[]> {
  if (rows.length === 0) return [];
  const related = await store.db.$queryRaw<Related[]>`
    SELECT run.definition_id AS definition, event.id AS event_id, event.type AS event_type,
      (SELECT min(id) FROM rule_waits WHERE other_id = wait.id AND status = 'restarted') AS restarts
    FROM unnest(${rows.map((row) => row.id)}::text[], ${rows.map((row) => row.run_id)}::text[],
                ${rows.map((row) => String(row.event_seq ?? -1))}::bigint[])
      WITH ORDINALITY AS wait(id, run_id, event_seq, place)
    JOIN activity_runs run ON run.id = wait.run_id LEFT JOIN events event ON event.seq = wait.event_seq
    ORDER BY place`;
  const endingIds = rows.flatMap((row) => row.ending_run_id ?? []);
  const runs = await store.db.$queryRaw<Run[]>`SELECT * FROM activity_runs WHERE id = ANY(${endingIds}::text[])`;
  const stepsOf = await stepGroupsMaker(store.db, runs);
  const endings = new Map<string | null, Summary>(runs.map((run) => [run.id, summaryOfRun(run, stepsOf(run))]));
  return rows.map((row, index) => waitItemOf(row, related[index] as Related, endings.get(row.ending_run_id)));
}

interface Related extends Pick<WaitItem, "definition" | "restarts"> {
  /** Of the cancelling event. */
  event_id: string | null;
  event_type: string | null;
}

function waitItemOf(row: WaitRow, related: Related, ending: Summary | undefined): WaitItem {
  const status = row.status as WaitStatus;
  const held_for = status === "waiting" && row.until.getTime() <= Date.now() ? holdOf(row) : null;
  const reasons: Record<WaitStatus, string | null> = {
    waiting: held_for && `Its time is up, and it is held for ${HOLDS[held_for]}.`,
    elapsed: ending ? afterWait(ending) : null,
    cancelled: `It was cancelled by ${row.ended_by ?? `the event ${related.event_id} (${related.event_type})`}.`,
    restarted: `A later cause restarted it, as ${row.other_id}.`,
    repeat: `It joined ${row.other_id}, which was kept for its key.`,
    dropped: "It was dropped, since its rule no longer waits, or its definition is gone or no longer active.",
  };
  return {
    id: row.id,
    status,
    definition: related.definition,
    rule: row.rule_id,
    key: row.key,
    forge: row.forge || null,
    item: row.item_value as Json,
    started_at: row.started_at.toISOString(),
    until: row.until.toISOString(),
    run_id: row.run_id,
    restarts: related.restarts,
    held_for,
    ended_at: row.ended_at?.toISOString() ?? null,
    cancelled_by_event: related.event_id,
    cancelled_by: row.ended_by,
    other_wait: row.other_id,
    ending_run_id: row.ending_run_id,
    outcome: ending?.outcome ?? null,
    reason: reasons[status],
  };
}

/** What came of the run at the end of a wait. */
export function afterWait({ outcome, reason }: Summary): string {
  if (outcome === "not_matched") return `The time was up, and nothing was done: ${reason}`;
  return `The time was up${outcome === "failed" ? ", and the run failed:" : "."} ${reason}`;
}
