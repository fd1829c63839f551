/** Finding the waits of rules, and cancelling one. */
import type { ChangeReport, Obstacle } from "../common/change.ts";
import { UserError } from "../common/errors.ts";
import { groupBy } from "../common/group-by.ts";
import { cancelWaitsByHand } from "../engine/rule-waits/end.ts";
import { WAIT_STATUSES, type WaitStatus } from "../engine/rule-waits/rows.ts";
import { getRun, type Run } from "../engine/runs.ts";
import type { Queries } from "../store/database.ts";
import type { RuleWait as WaitRow } from "../store/generated/client.ts";
import type { Caller } from "../store/tokens.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { lineageOf } from "./definitions.ts";
import type { Summary } from "./explain/outcome.ts";
import { type Offer, offer } from "./offers.ts";
import { newestFirst, oneOf, type Page, type PageQuery, pageOf } from "./paging.ts";
import { holdOf, type WaitHold, type WaitItem, waitItemsOf } from "./wait-items.ts";

/** Repeats are left out, unless the query asks for them or for a run's waits. */
export async function listWaits(
  store: CatalogueStore,
  query: PageQuery & { definition?: string; status?: string; run?: string } = {},
): Promise<Page<WaitItem>> {
  const run_id = query.run === undefined ? undefined : (await getRun(store.db, query.run)).id;
  const where = {
    run_id,
    lineage: await lineageOf(store, query.definition),
    status: oneOf("status", query.status, WAIT_STATUSES) ?? (run_id ? undefined : { not: "repeat" }),
  };
  const indexed = run_id ? undefined : query.status ? "status" : "lineage";
  const { items, next } = pageOf(await store.db.ruleWait.findMany(newestFirst(query, where, indexed)), query, "seq");
  return { items: await waitItemsOf(store, items), next };
}

/** The open waits with the earliest deadlines. */
export async function nextWaits(store: CatalogueStore, take: number): Promise<WaitItem[]> {
  const where = { status: "waiting" };
  return waitItemsOf(store, await store.db.ruleWait.findMany({ where, orderBy: { until: "asc" }, take }));
}

export async function findWait(store: CatalogueStore, id: string): Promise<WaitItem | null> {
  const [wait] = await waitItemsOf(store, await store.db.ruleWait.findMany({ where: { id } }));
  return wait ?? null;
}

export async function showWait(store: CatalogueStore, id: string): Promise<WaitItem> {
  const wait = await findWait(store, id);
  if (!wait) throw new UserError(`There is no wait ${id}. \`activity-core waits\` lists them.`, "not_found");
  return wait;
}

function obstacleToCancelling({ id, status, reason }: WaitItem): Obstacle | null {
  return status === "waiting" ? null : { reason: `The wait ${id} has ended already. ${reason}` };
}

export function cancelWaitOffer(caller: Caller, wait: WaitItem): Offer {
  return offer(caller, "cancel-wait", wait.id, obstacleToCancelling(wait));
}

export async function cancelWait(store: CatalogueStore, id: string, person: string): Promise<WaitItem & ChangeReport> {
  const row = await store.db.ruleWait.findUnique({ where: { id }, select: { lineage: true } });
  const cancelled = row && (await cancelWaitsByHand(store.db, row.lineage, person, id));
  const wait = await showWait(store, id);
  if (cancelled) return { ...wait, changed: [id], message: `Cancelled ${id}. Its rule will not act.` };
  const run = wait.ending_run_id ? await getRun(store.db, wait.ending_run_id) : null;
  const cure = run && !run.finished_at ? ` \`cancel ${run.id}\` stops its run.` : "";
  throw new UserError(`${obstacleToCancelling(wait)?.reason}${cure}`, "conflict");
}

export interface RunWaits {
  /** The wait that it ends, or up to 20 of those that it started, open ones first. */
  waits: WaitItem[];
  /** All that it started, by their status. */
  wait_counts: WaitCount[];
}

export interface WaitCount {
  status: WaitStatus;
  count: number;
}

const SHOWN_OF_A_RUN = 20;

/** Reads the waits of all these runs at once. */
export async function runWaitsMaker(store: CatalogueStore, runs: Run[]): Promise<(run: Run) => RunWaits> {
  const { db } = store;
  const counts = await db.$queryRaw<(WaitCount & { run_id: string })[]>`
    SELECT run_id, status, count(*)::int FROM rule_waits WHERE run_id = ANY(${runs.map((run) => run.id)}::text[])
    GROUP BY run_id, status ORDER BY array_position(${[...WAIT_STATUSES]}::text[], status)`;
  const countsByRun = groupBy(counts, (count) => count.run_id);
  const rows = await db.$queryRaw<(WaitRow & { shown_by: string | null })[]>`
    SELECT wait.*, run.id AS shown_by FROM unnest(${[...countsByRun.keys()]}::text[]) AS run(id), LATERAL (
      SELECT * FROM rule_waits WHERE run_id = run.id ORDER BY status <> 'waiting', until, seq LIMIT ${SHOWN_OF_A_RUN}) wait
    UNION ALL SELECT *, NULL FROM rule_waits WHERE id = ANY(${runs.flatMap((run) => run.ends_wait ?? [])}::text[])`;
  const items = await waitItemsOf(store, rows);
  const shown = groupBy(items.entries(), ([index, wait]) => rows[index]?.shown_by ?? wait.id);
  return ({ id, ends_wait }) => ({
    waits: shown.get(ends_wait ?? id)?.map(([, wait]) => wait) ?? [],
    wait_counts: countsByRun.get(id)?.map(({ status, count }) => ({ status, count })) ?? [],
  });
}

export function countStarted({ wait_counts }: RunWaits): number {
  return wait_counts.reduce((sum, { count }) => sum + count, 0);
}

/** What has become of the waits that a run started, if it started any. */
export function summaryOfWaits(run: RunWaits): Summary | null {
  const [first] = run.waits;
  const started = countStarted(run);
  if (!first || started === 0) return null;
  const onlyJoined = run.wait_counts.every(({ status }) => status === "repeat");
  const outcome = first.status === "waiting" ? "waiting" : onlyJoined ? "wait_joined" : "wait_over";
  if (started > 1) {
    const counts = run.wait_counts.map(
      ({ status, count }) => `${count} ${status === "repeat" ? "joined another" : status}`,
    );
    const next = outcome === "waiting" ? ` The first open one lasts until ${first.until}.` : "";
    return { outcome, reason: `It has ${started} waits: ${counts.join(", ")}.${next}` };
  }
  if (onlyJoined) return { outcome, reason: first.reason ?? "" };
  const begun = first.restarts ? `It restarted ${first.restarts}, as a wait` : "It started a wait";
  // What the rule then did is the outcome of another run, and must not read as this one's.
  const since = first.ending_run_id ? `The run ${first.ending_run_id} took over from there.` : first.reason;
  return { outcome, reason: `${begun} until ${first.until}. ${since ?? "The rule does nothing before then."}` };
}

/** Many open waits are no trouble, so counting them must cost an idle service next to nothing. */
export const MAX_WAITS_COUNTED = 10_000;

/** `id` and `until` are the oldest one's. */
export interface HeldWaits {
  held_for: WaitHold;
  count: number;
  id: string;
  until: string;
}

/** The open waits that are more than `lateMs` past their time, by what they are held for. */
export async function heldWaits(db: Queries, lateMs: number): Promise<HeldWaits[]> {
  const groups = await db.$queryRaw<(Pick<WaitRow, "id" | "until" | "held_for"> & { count: number })[]>`
    SELECT held_for, count(*)::int, (array_agg(id ORDER BY until))[1] AS id, min(until) AS until
    FROM (SELECT id, until, held_for FROM rule_waits WHERE status = 'waiting' AND until < ${new Date(Date.now() - lateMs)}
          ORDER BY until LIMIT ${MAX_WAITS_COUNTED}) late
    GROUP BY held_for ORDER BY min(until)`;
  return groups.map((group) => ({ ...group, held_for: holdOf(group), until: group.until.toISOString() }));
}
