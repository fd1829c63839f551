/** The work that is stuck or waits for a person. It reads only Postgres, and none of the finished history. */

import { DAY, formatDuration, SECOND } from "../../common/duration.ts";
import { type Finding, failed, ok, warning } from "../../common/finding.ts";
import { WAITS_AFTER_TROUBLE, waitingFor } from "../../engine/waits.ts";
import type { ActivityRun } from "../../store/generated/client.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { listActions } from "../actions.ts";
import { GLANCE_COUNT, glance, type Named, type Overview, type Sample } from "../overview.ts";
import { MAX_PAGE } from "../paging.ts";
import { HOLDS } from "../wait-items.ts";
import { some } from "./health.ts";

/** A worker reports in every two seconds, and takes a due run at once. */
const SILENCE_SECONDS = 30;
const SLOW_SECONDS = 60;
const MAX_TROUBLES = 10;
/** Of each status, the oldest. */
const OPEN_RUNS_READ = 10_000;

/** Each list, by its name in the console: the command that prints it, and its page. */
const LISTS = {
  Approvals: ["approvals --status pending", "approvals?status=pending"],
  "Held tasks": ["tasks --status held", "tasks?status=held"],
  "Paused definitions": ["definitions --status paused", "definitions?status=paused"],
  "Failed runs": ["runs --status failed", "runs?status=failed"],
  "Parked messages": ["parked", "parked"],
  Schedules: ["schedules", "definitions"],
  Actions: ["actions", "actions"],
} as const;

function inList(subject: keyof typeof LISTS, fact: string, make = warning): Finding {
  const [command, link] = LISTS[subject];
  return make(`${fact}. See \`activity-core ${command}\`.`, { subject, link });
}

export async function checkWork(store: CatalogueStore, given?: Overview): Promise<Finding[]> {
  const [state, runs, unsigned, unserved] = await Promise.all([
    given ?? glance(store),
    waitingRuns(store),
    unsignedDeliveries(store),
    unservedActions(store),
  ]);
  const paused = runs.find(({ wait_kind, wait_detail }) => wait_kind === "resume" && wait_detail === null)?.count ?? 0;
  const counted = (list: keyof typeof LISTS, what: string, count: number, most = GLANCE_COUNT): Finding[] =>
    count > 0 ? [inList(list, `${what}: ${count >= most ? "at least " : ""}${count}`)] : [];
  const named = (list: keyof typeof LISTS, what: string, { count, items }: Sample<Named>, make = warning): Finding[] =>
    count > 0
      ? [
          inList(
            list,
            `${what}: ${some(
              items.map(({ id }) => id),
              count,
            )}`,
            make,
          ),
        ]
      : [];

  const findings = [
    ...workerTrouble(state),
    ...named("Schedules", "Overdue schedules", state.overdue_schedules, failed),
    ...named("Actions", "Actions that no running worker serves", unserved),
    ...named("Failed runs", "Definitions that keep failing", state.failing_definitions),
    ...state.paused_trackers.map(({ tracker, since, reason }) =>
      warning(
        `Writes to ${tracker} have waited since ${since}, and go on by themselves once this is mended: ${reason}`,
        { subject: `Tracker ${tracker}`, link: "tasks?status=pending" },
      ),
    ),
    ...runs
      .filter(({ wait_detail }) => wait_detail !== null)
      .slice(0, MAX_TROUBLES)
      .map((run) =>
        warning(`The run ${run.id}, of ${run.created_at.toISOString()}, waits for ${waitingFor(run)}`, {
          subject: `A run of ${run.definition_id}`,
          link: `runs/${encodeURIComponent(run.id)}`,
        }),
      ),
    ...lateEvents(state),
    ...counted("Approvals", "Approvals that wait for a decision", state.pending_approvals),
    ...counted("Held tasks", "Tasks that a cap holds until they are released", state.tasks.held),
    ...counted("Paused definitions", "Runs that wait until their definition is resumed", paused, OPEN_RUNS_READ),
    ...counted("Failed runs", "Failed runs that were not retried", state.failed_runs),
    ...counted("Parked messages", "Parked messages", state.parked),
    ...unsigned,
  ];
  return findings.length > 0 ? findings : [ok("Nothing is stuck, and nothing waits for a person.")];
}

function workerTrouble({ backlog, worker_seen_seconds: silence }: Overview): Finding[] {
  const about = { subject: "Workers", link: "runs?status=pending" };
  const due = `Due runs: ${backlog.due_runs}, the oldest for ${formatDuration(backlog.oldest_due_seconds * SECOND)}.`;
  if (silence === null || silence > SILENCE_SECONDS) {
    const when = silence === null ? "yet" : `for ${formatDuration(silence * SECOND)}`;
    const cure = "Check that Temporal answers and that a process with the worker role runs, and see its log.";
    const facts = [`No worker has reached Temporal ${when}, so nothing runs.`, backlog.due_runs > 0 && due, cure];
    return [failed(facts.filter(Boolean).join(" "), about)];
  }
  const isSlow = backlog.oldest_due_seconds > SLOW_SECONDS;
  return isSlow ? [warning(`${due} Add workers, or raise WORKER_CONCURRENCY.`, about)] : [];
}

/** Events and ends of waits that are held up, or that may have been missed. */
function lateEvents({ held_waits, held_events: held, missed_periods: missed }: Overview): Finding[] {
  const untold = missed.count - missed.items.length;
  const catchUp = { subject: "Catch-up", link: "events" };
  return [
    ...held_waits.map(({ held_for, count, id, until }) =>
      warning(
        `Waits that are past their time: ${count}. The oldest has been held since ${until} for ${HOLDS[held_for]}. See \`activity-core waits ${id}\`.`,
        { subject: "Waits", link: `explain?q=${encodeURIComponent(id)}` },
      ),
    ),
    held &&
      warning(
        `Events that have been held for over a minute: ${held.count}. The oldest is ${held.oldest.type} of ${held.oldest.place}, since ${held.oldest.held_at}. ${held.oldest.reason}`,
        { subject: "Held events", link: "events" },
      ),
    ...missed.items.map(({ id, from, until, reason }) =>
      warning(`Not caught up in ${id}, ${until ? `from ${from} to ${until}` : `since ${from}`}. ${reason}`, catchUp),
    ),
    untold > 0 && warning(`Earlier periods that were not caught up: ${untold}. The log names them.`, catchUp),
  ].filter((finding) => finding !== null && finding !== false);
}

/** For each source. The table keeps only the latest few of each status. */
async function unsignedDeliveries({ db }: CatalogueStore): Promise<Finding[]> {
  const sources = await db.$queryRaw<{ source: string; count: number; received_at: Date; reason: string }[]>`
    SELECT DISTINCT ON (source) source, received_at, reason, count(*) OVER (PARTITION BY source)::int AS count
    FROM refused_deliveries WHERE status = 401 AND received_at > ${new Date(Date.now() - DAY)} ORDER BY source, seq DESC`;
  return sources.map(({ source, count, received_at, reason }) =>
    warning(
      `Deliveries of the last day with a wrong or missing signature, which got 401: ${count}. The latest came to /webhooks/${source} at ${received_at.toISOString()}: ${reason} See \`activity-core deliveries --status 401\`.`,
      { subject: `Deliveries from ${source}`, link: `refused?${new URLSearchParams({ source, status: "401" })}` },
    ),
  );
}

type WaitingRun = Pick<ActivityRun, "id" | "definition_id" | "created_at" | "wait_kind" | "wait_key" | "wait_detail">;

/** For each trouble that runs wait on, the oldest run. Those that only wait for a resume are one more group. */
function waitingRuns({ db }: CatalogueStore): Promise<(WaitingRun & { count: number })[]> {
  // A run that is paused keeps a detail only if it has a write whose outcome is unknown.
  const kinds = [...WAITS_AFTER_TROUBLE, "abandon", "continue", "resume"];
  return db.$queryRaw`
    SELECT * FROM (
      SELECT DISTINCT ON (wait_kind, trouble) run.*, count(*) OVER (PARTITION BY wait_kind, trouble)::int AS count
      FROM unnest(ARRAY['pending', 'running', 'rolling_back']) AS open (status),
        LATERAL (SELECT id, seq, definition_id, created_at, wait_kind, wait_key, wait_detail,
                   CASE WHEN wait_detail IS NOT NULL THEN coalesce(wait_key, '') END AS trouble
                 FROM activity_runs
                 WHERE status BETWEEN open.status AND open.status AND (wait_detail IS NOT NULL OR wait_kind = 'resume')
                 ORDER BY status, seq LIMIT ${OPEN_RUNS_READ}) AS run
      WHERE wait_kind = ANY(${kinds}::text[])
      ORDER BY wait_kind, trouble, seq) AS oldest
    ORDER BY seq`;
}

async function unservedActions(store: CatalogueStore): Promise<Sample<Named>> {
  const { items } = await listActions(store, { status: "published", limit: MAX_PAGE });
  const unserved = items.filter(({ workers }) => workers?.length === 0);
  return { count: unserved.length, items: unserved };
}
