/** Finds what an id or an address names, and explains that. */

import { UserError } from "../../common/errors.ts";
import { getRun } from "../../engine/runs.ts";
import { editAlias } from "../../language/events/identity.ts";
import { cleanText } from "../../language/events/values.ts";
import { didYouMean, type StoredCatalogue, type StoredDefinition } from "../../store/catalogue.ts";
import type { Queries } from "../../store/database.ts";
import type { Event, ParkedMessage } from "../../store/generated/client.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { lineageOf } from "../definitions.ts";
import { type RefusalItem, refusalItemOf } from "../deliveries.ts";
import { type ParkedItem, parkedItemOf } from "../events.ts";
import { type HeldItem, heldNamed } from "../held-events.ts";
import type { WaitItem } from "../wait-items.ts";
import { findWait } from "../waits.ts";
import { type IssueAddress, issueAddressOf } from "./address.ts";
import { type DefinitionExplanation, explainDefinition } from "./definition.ts";
import { type ExplainedCause, explainEvent, explainRun } from "./event.ts";
import { type IssueRecords, noteOnUnread, recordsOfIssue } from "./issue.ts";

export interface Explanation {
  id: string;
  /** The definition that has this id. */
  definition: DefinitionExplanation | null;
  /** The wait that has this id. Its causes are the run that started it and the one in which its rule acts. */
  wait: WaitItem | null;
  /** A delivery may hold several events. An issue has the events about it, and the runs that wrote to it. Oldest first. */
  causes: ExplainedCause[];
  /** True when there are more than these. An issue keeps the run that opened it, and the latest of each kind. */
  truncated: boolean;
  /** The times that a delivery of this id, or about this issue, was refused. */
  refusals: RefusalItem[];
  parked: ParkedItem[];
  /** Its events that are not routed yet, because the forge has to say what they stand for. */
  held: HeldItem[];
  /** What may be missing from an issue's explanation, in sentences. */
  notes: string[];
}

const MAX_CAUSES = 20;

/** `id` is an issue's or a pull request's address, or the id of a definition, event, delivery, run, wait or task. */
export async function explain(
  store: CatalogueStore,
  given: string,
  query: { definition?: string } = {},
): Promise<Explanation> {
  const { db } = store;
  const id = cleanText(given).trim();
  const lineage = await lineageOf(store, query.definition);
  const catalogue = await store.catalogues.latest();
  const address = issueAddressOf(id, catalogue.trackers);
  // Before the stored events, so that one that is routed meanwhile is not missed.
  const held = await heldNamed(db, id, address);
  const named = await eventsNamed(db, id);
  const issue = address && named.length === 0 ? await recordsOfIssue(db, address) : null;
  const events = issue?.events ?? named;
  const wait = await findWait(store, id);
  const ofWait = wait && [wait.run_id, ...(wait.ending_run_id ? [wait.ending_run_id] : [])];
  const runIds = named.length > 0 ? [] : (ofWait ?? (await runsNamed(db, id, address, issue?.written ?? [])));
  const causes = await causesOf(store, events.slice(0, MAX_CAUSES), runIds.slice(0, MAX_CAUSES), lineage);

  const refused = await db.refusedDelivery.findMany({ where: { delivery_id: id }, orderBy: { seq: "asc" } });
  const refusals = [...refused, ...(issue?.refused.slice(-MAX_CAUSES) ?? [])].map(refusalItemOf);
  const messages = causes.length > 0 ? [] : await parkedNamed(db, id);
  const parked = messages.map((message) => parkedItemOf(message, catalogue));
  const known = definitionCalled(catalogue, id);
  const definition = known ? await explainDefinition(store, known.id) : null;
  const notes = issue ? await noteOnUnread(db, catalogue.trackers) : [];
  if (!definition && causes.length + refusals.length + parked.length + held.length === 0) {
    throw new UserError([await whyUnknown(db, catalogue, id, address), ...notes].join(" "), "not_found");
  }
  const most = Math.max(events.length, runIds.length, issue?.refused.length ?? 0);
  const truncated = most > MAX_CAUSES || issue?.hasMore === true;
  return { id, definition, wait, causes, truncated, refusals, parked, held, notes };
}

/** Oldest first. A run of one of the events is told with that. */
async function causesOf(
  store: CatalogueStore,
  events: Event[],
  runIds: string[],
  lineage: string | undefined,
): Promise<ExplainedCause[]> {
  const causes: { order: bigint; cause: ExplainedCause }[] = [];
  for (const event of events) causes.push({ order: event.seq, cause: await explainEvent(store, event, lineage) });
  const told = new Set(causes.flatMap(({ cause }) => cause.definitions.map(({ run }) => run?.id)));
  const runs = await Promise.all(runIds.filter((id) => !told.has(id)).map((id) => getRun(store.db, id)));
  for (const run of runs.sort((a, b) => Number(a.seq - b.seq))) {
    causes.push({ order: run.cause_order, cause: await explainRun(store, run) });
  }
  return causes.sort((a, b) => Number(a.order - b.order)).map(({ cause }) => cause);
}

/** By its id, an id that it had before, or the path of its file. */
export function definitionCalled({ definitions }: StoredCatalogue, name: string): StoredDefinition | undefined {
  const path = `/${name.replace(/^\.\//, "")}`;
  const others = [...definitions.values()].filter(
    ({ renamed_from, file }) => renamed_from.includes(name) || (name.endsWith(".md") && path.endsWith(`/${file}`)),
  );
  return definitions.get(name) ?? (others.length === 1 ? others[0] : undefined);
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

/** Of an issue's runs, the one that made it and then the latest. A REST tracker's URL can have any form. */
async function runsNamed(
  queries: Queries,
  id: string,
  address: IssueAddress | null,
  written: IssueRecords["written"],
): Promise<string[]> {
  const plain = [id, id.replace(/#.*/s, ""), id.replace(/[?#].*/s, "")];
  const urls = [...plain, ...plain.map((url) => (url.endsWith("/") ? url.slice(0, -1) : `${url}/`))];
  const rows = await queries.$queryRaw<{ id: string }[]>`
    WITH steps AS (
      SELECT run_id, seq FROM task_spawn_log WHERE id = ${id} OR issue_url = ANY(${urls}::text[])
      UNION ALL SELECT run_id, seq
      FROM task_spawn_log step, json_to_recordset(${JSON.stringify(written)}::json) AS way(tracker text, repo text, page text)
      WHERE lower(step.repo) = way.repo AND issue_number = ${address?.number ?? null}::bigint
        AND step.tracker = way.tracker AND issue_url IS NOT DISTINCT FROM page
    ), named AS (
      SELECT run_id, min(seq) AS seq FROM steps GROUP BY run_id
      UNION ALL SELECT id, 0 FROM activity_runs WHERE id = ${id})
    SELECT run_id AS id FROM named
    ORDER BY seq = (SELECT min(seq) FROM named) DESC, seq DESC LIMIT ${MAX_CAUSES + 1}`;
  return rows.map((row) => row.id);
}

/** The expressions are those of the indexes `parked_by_event_id` and `parked_by_delivery_id`. */
function parkedNamed(queries: Queries, id: string): Promise<ParkedMessage[]> {
  return queries.$queryRaw<ParkedMessage[]>`
    SELECT * FROM parked_messages
    WHERE id = ${id} OR substring(payload FROM '"id"\\s*:\\s*"([^"]*)"') = ${id}
       OR substring(payload FROM '"delivery_id"\\s*:\\s*"([^"]*)"') = ${id}
    ORDER BY seq + 0 LIMIT ${MAX_CAUSES}`;
}

async function whyUnknown(
  db: Queries,
  catalogue: StoredCatalogue,
  id: string,
  address: IssueAddress | null,
): Promise<string> {
  if (address) {
    return (
      `No event about ${id} is stored, and no run has written to it. A delivery that never arrived shows an error in ` +
      "the forge's hook log, and `activity-core connect` sets the hook up."
    );
  }
  if (/^https?:\/\//i.test(id)) {
    return `No run has written to ${id}, and it is not the address of a forge's issue or pull request. \`activity-core events --repo OWNER/NAME\` lists a repository's events.`;
  }
  if (await db.eventAlias.count({ where: { id: editAlias(id), event_id: null } })) {
    return `${id} is the edit of a release from before the first contact, which is no event.`;
  }
  const hint =
    didYouMean(catalogue, id) ??
    "A delivery that never arrived shows an error in the forge's hook log, one that was refused is in " +
      "`activity-core deliveries`, and one that was accepted shows here once a router has taken it.";
  return `No definition, event, delivery, run, wait or task has the id ${id}. ${hint}`;
}
