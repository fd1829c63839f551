/** Finds what an id or an address names, and explains that. */

import { UserError } from "../../common/errors.ts";
import { getRun } from "../../engine/runs.ts";
import { editAlias } from "../../language/events/identity.ts";
import { cleanText } from "../../language/events/values.ts";
import type { Queries } from "../../store/database.ts";
import type { Event, ParkedMessage } from "../../store/generated/client.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { KINDS } from "../../trackers/registry.ts";
import { lineageOf } from "../definitions.ts";
import { type RefusalItem, refusalItemOf } from "../deliveries.ts";
import { type ParkedItem, parkedItemOf } from "../events.ts";
import { type HeldItem, heldNamed } from "../held-events.ts";
import type { WaitItem } from "../wait-items.ts";
import { findWait } from "../waits.ts";
import { type ExplainedCause, explainEvent, explainRun } from "./event.ts";

export interface Explanation {
  id: string;
  /** The wait that has this id. Its causes are the run that started it and the one in which its rule acts. */
  wait: WaitItem | null;
  /** A delivery may hold several events, and several runs may write to one issue. Oldest first. */
  causes: ExplainedCause[];
  /** True when there are more causes than these. An issue keeps its first and its latest. */
  truncated: boolean;
  /** The times that a delivery of this id was refused. */
  refusals: RefusalItem[];
  parked: ParkedItem[];
  /** Its events that are not routed yet, because the forge has to say what they stand for. */
  held: HeldItem[];
}

const MAX_CAUSES = 20;
/** A parked message is found by its text, which has no index. */
const PARKED_SEARCHED = 1000;

/** `id` is an event's, a delivery's, a run's, a wait's or a task's id, or an issue's URL. */
export async function explain(
  store: CatalogueStore,
  given: string,
  query: { definition?: string } = {},
): Promise<Explanation> {
  const { db } = store;
  const id = cleanText(given).trim();
  const lineage = await lineageOf(store, query.definition);
  // Before the stored events, so that one that is routed meanwhile is not missed.
  const held = await heldNamed(db, id, issueAt(id));
  const events = await eventsNamed(db, id);
  const wait = await findWait(store, id);
  const ofWait = wait && [wait.run_id, ...(wait.ending_run_id ? [wait.ending_run_id] : [])];
  const runIds = events.length > 0 ? [] : (ofWait ?? (await runsNamed(db, id)));
  const causes: ExplainedCause[] = [];
  for (const event of events.slice(0, MAX_CAUSES)) causes.push(await explainEvent(store, event, lineage));
  // Of an issue's runs the first made it, and the rest come newest first.
  const [first, ...latest] = runIds.slice(0, MAX_CAUSES);
  for (const runId of first ? [first, ...latest.reverse()] : []) {
    causes.push(await explainRun(store, await getRun(db, runId)));
  }

  const refused = await db.refusedDelivery.findMany({ where: { delivery_id: id }, orderBy: { seq: "asc" } });
  const parked = causes.length > 0 ? [] : await parkedNamed(db, id);
  if (causes.length + refused.length + parked.length + held.length === 0) {
    const edit = await db.eventAlias.count({ where: { id: editAlias(id), event_id: null } });
    throw new UserError(
      edit ? `${id} is the edit of a release from before the first contact, which is no event.` : unknown(id),
      "not_found",
    );
  }
  const truncated = events.length + runIds.length > MAX_CAUSES;
  return { id, wait, causes, truncated, refusals: refused.map(refusalItemOf), parked: parked.map(parkedItemOf), held };
}

/** The events with this id, or that came in a delivery of this id, the first time or again. */
export function eventsNamed(queries: Queries, id: string): Promise<Event[]> {
  return queries.$queryRaw<Event[]>`
    SELECT * FROM events WHERE seq = ANY(ARRAY(
      SELECT seq FROM events WHERE id = ${id}
      UNION SELECT seq FROM event_aliases alias JOIN events ON (events.id, events.publisher) = (event_id, alias.publisher)
        WHERE alias.id = ${id}
      UNION SELECT seq FROM events WHERE delivery_id = ${id}
      UNION SELECT event_seq FROM event_repeats WHERE delivery_id = ${id}))
    ORDER BY seq`;
}

interface IssueAddress {
  /** What the address of every page of its repository begins with, after the scheme. */
  home: string;
  /** What the repository can be called. */
  repos: string[];
  number: string;
  /** What marks a pull request's address, where an issue can have the same number. */
  pulls: string | null;
  isPull: boolean;
}

/** The issue that an address is about, also with a comment's anchor, a query or in other letter case. */
function issueAt(text: string): IssueAddress | null {
  if (!URL.canParse(text)) return null;
  const { host, pathname } = new URL(text);
  const [, before = "", number] = /^(.*\/)(\d{1,9})(?:\/|$)/.exec(pathname.toLowerCase()) ?? [];
  if (!number) return null;
  const pages = KINDS.flatMap(({ forge }) => forge?.pages ?? []).find(({ issues, pulls }) =>
    [...issues, pulls].some((part) => before.endsWith(part)),
  );
  const part = [...(pages ? [...pages.issues, pages.pulls] : []), "/issues/", "/pull/", "/pulls/"].find((one) =>
    before.endsWith(one),
  );
  if (!part) return null;
  // The forge may be served below a path, and an owner's name may have slashes.
  const folders = before.slice(1, -part.length).split("/");
  const repos = folders.slice(0, -1).map((_, start) => folders.slice(start).join("/"));
  const home = `//${host}/${folders.join("/")}/`;
  return { home, repos, number, pulls: pages?.pulls ?? null, isPull: part === pages?.pulls };
}

async function runsNamed(queries: Queries, id: string): Promise<string[]> {
  const issue = issueAt(id);
  const rows = await queries.$queryRaw<{ id: string }[]>`
    WITH named AS (
      SELECT run_id, min(seq) AS seq FROM task_spawn_log
      WHERE id = ${id} OR issue_url = ${id}
         OR lower(repo) = ANY(${issue?.repos ?? []}::text[]) AND issue_number = ${issue?.number ?? null}::integer
            AND strpos(lower(issue_url), ${issue?.home ?? null}) > 0
            AND coalesce((strpos(issue_url, ${issue?.pulls ?? null}) > 0) = ${issue?.isPull ?? false}, true)
      GROUP BY run_id
      UNION ALL SELECT id, 0 FROM activity_runs WHERE id = ${id})
    SELECT run_id AS id FROM named
    ORDER BY seq = (SELECT min(seq) FROM named) DESC, seq DESC LIMIT ${MAX_CAUSES + 1}`;
  return rows.map((row) => row.id);
}

function parkedNamed(queries: Queries, id: string): Promise<ParkedMessage[]> {
  return queries.$queryRaw<ParkedMessage[]>`
    SELECT * FROM parked_messages WHERE id = ${id}
    UNION SELECT * FROM (SELECT * FROM parked_messages ORDER BY seq DESC LIMIT ${PARKED_SEARCHED}) recent
    WHERE substring(payload FROM '"id"\\s*:\\s*"([^"]*)"') = ${id}
       OR substring(payload FROM '"delivery_id"\\s*:\\s*"([^"]*)"') = ${id}
    ORDER BY seq LIMIT ${MAX_CAUSES}`;
}

function unknown(id: string): string {
  if (URL.canParse(id) && id.startsWith("http")) {
    return `No run has written to ${id}. To see what an event about that issue did, find it with \`activity-core events\`.`;
  }
  return (
    `No event, delivery, run, wait or task has the id ${id}. A delivery that never arrived shows an error in the forge's ` +
    "hook log, one that was refused is in `activity-core deliveries`, and one that was accepted shows here once a " +
    "router has taken it."
  );
}
