/** The files, and the work that is stuck or waits for a person, as `doctor` sees them. */

import { DAY, SECOND } from "../../common/duration.ts";
import type { Settings } from "../../config/settings.ts";
import { WAITS_AFTER_TROUBLE, waitingFor } from "../../engine/waits.ts";
import { type readWorkspace, whyNoFiles } from "../../language/workspace.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { listActions } from "../actions.ts";
import { overview, type Sample } from "../overview.ts";
import { MAX_PAGE } from "../paging.ts";
import { syncFiles } from "../sync.ts";
import { HOLDS } from "../wait-items.ts";
import { heldWaits } from "../waits.ts";
import { type Finding, failed, ok, warning } from "./finding.ts";

export async function checkFiles(
  settings: Settings,
  { files, problems, missing }: ReturnType<typeof readWorkspace>,
  store: CatalogueStore | null,
): Promise<Finding[]> {
  const errors = problems.filter(({ severity }) => severity === "error");
  const [first] = errors;
  if (first) {
    return [failed(`Errors: ${errors.length}, the first at ${first.file}:${first.line}. Run \`activity-core check\`.`)];
  }
  const noFiles = whyNoFiles({ files, missing });
  if (noFiles) return [warning(noFiles)];
  // Without the repositories, which a sync would fetch.
  const local = { ...settings, ACTIVITY_DEFINITION_REPOS: [] };
  const changes = store ? (await syncFiles(store, local, { what: "everything", dryRun: true })).changes : [];
  if (changes.length === 0) return [ok(`Definition files: ${files.length}, without errors.`)];
  const names = some(changes.map(({ name }) => name));
  return [warning(`Changed since the last sync: ${names}. Run \`activity-core sync-activity-definitions\`.`)];
}

/** A worker reports in every two seconds, and takes a due run at once. */
const SILENCE_SECONDS = 30;
const LONG_WAIT_SECONDS = 300;
const MAX_TROUBLES = 10;

export async function checkWork(store: CatalogueStore): Promise<Finding[]> {
  const state = await overview(store);
  const { backlog, tasks, worker_seen_seconds: silence, missed_periods: missed } = state;
  const unsigned = await store.db.refusedDelivery.count({
    where: { status: 401, received_at: { gt: new Date(Date.now() - DAY) } },
  });
  const paused = await store.db.activityRun.count({
    where: { status: { in: ["pending", "running"] }, wait_kind: "resume" },
  });
  const counted: [count: number, what: string, command: string][] = [
    [state.pending_approvals, "Approvals that wait for a decision", "approvals --status pending"],
    [tasks.held, "Tasks that a cap holds until they are released", "tasks --status held"],
    [paused, "Runs that wait until their definition is resumed", "definitions --status paused"],
    [state.failed_runs, "Failed runs that were not retried", "runs --status failed"],
    [state.parked, "Parked messages", "parked"],
    [unsigned, "Deliveries of the last day with a wrong or missing signature", "deliveries --status 401"],
  ];
  const named: [Sample<{ id: string }>, (message: string) => Finding, what: string, command: string][] = [
    [state.overdue_schedules, failed, "Overdue schedules", "schedules"],
    [state.broken_definitions, warning, "On an older version, since their file is broken", "definitions"],
    [state.broken_repositories, warning, "Repositories that cannot be fetched or have errors", "repositories"],
    [await unservedActions(store), warning, "Actions that no running worker serves", "actions"],
    [state.failing_definitions, warning, "Definitions that keep failing", "runs --status failed"],
  ];

  const findings = [
    ...named
      .filter(([{ count }]) => count > 0)
      .map(([{ count, items }, finding, what, command]) => {
        const ids = items.map(({ id }) => id);
        return finding(`${what}: ${some(ids, count)}. See \`activity-core ${command}\`.`);
      }),
    ...state.paused_trackers.map(({ tracker, since, reason }) =>
      warning(
        `Writes to ${tracker} have waited since ${since}, and go on by themselves once this is mended: ${reason}`,
      ),
    ),
    ...(await troubledRuns(store)),
    ...(await heldWaits(store.db, LONG_WAIT_SECONDS * SECOND)).map(({ held_for, count, id, until }) =>
      warning(
        `Waits that are past their time: ${count}. The oldest has been held since ${until} for ${HOLDS[held_for]}. See \`activity-core waits ${id}\`.`,
      ),
    ),
    ...missed.items.map(({ id, from, until, reason }) =>
      warning(`Not caught up in ${id}, ${until ? `from ${from} to ${until}` : `since ${from}`}. ${reason}`),
    ),
    ...counted
      .filter(([count]) => count > 0)
      .map(([count, what, command]) => warning(`${what}: ${count}. See \`activity-core ${command}\`.`)),
  ];
  if (state.held_events) {
    const { count, oldest } = state.held_events;
    const which = `The oldest is ${oldest.type} of ${oldest.place}, since ${oldest.held_at}.`;
    findings.push(warning(`Events that have been held for over a minute: ${count}. ${which} ${oldest.reason}`));
  }
  const untold = missed.count - missed.items.length;
  if (untold > 0) findings.push(warning(`Earlier periods that were not caught up: ${untold}. The log names them.`));
  if (silence !== null && silence > SILENCE_SECONDS) {
    findings.unshift(failed(`No worker has reached Temporal for ${silence} s. Start one, or see its log.`));
  } else if (backlog.oldest_due_seconds > LONG_WAIT_SECONDS) {
    const wait = `Due runs: ${backlog.due_runs}, the oldest for ${backlog.oldest_due_seconds} s.`;
    findings.unshift(warning(`${wait} Add workers, or raise WORKER_CONCURRENCY.`));
  }
  return findings.length > 0 ? findings : [ok("Nothing is stuck, and nothing waits for a person.")];
}

/** For each of the first few kinds of trouble that runs wait on: the oldest run, and the cause. */
async function troubledRuns({ db }: CatalogueStore): Promise<Finding[]> {
  // A run that is paused keeps the cause only if it has a write whose outcome is unknown.
  const wait_kind = { in: [...WAITS_AFTER_TROUBLE, "abandon", "continue", "resume"] };
  const runs = await db.activityRun.findMany({
    where: { status: { in: ["pending", "running", "rolling_back"] }, wait_kind, wait_detail: { not: null } },
    select: { id: true, created_at: true, wait_kind: true, wait_key: true, wait_detail: true },
    orderBy: { seq: "asc" },
    distinct: ["wait_kind", "wait_key"],
    take: MAX_TROUBLES,
  });
  return runs.map((run) =>
    warning(`The run ${run.id}, of ${run.created_at.toISOString()}, waits for ${waitingFor(run)}`),
  );
}

async function unservedActions(store: CatalogueStore): Promise<Sample<{ id: string }>> {
  const { items } = await listActions(store, { status: "published", limit: MAX_PAGE });
  const unserved = items.filter(({ workers }) => workers?.length === 0);
  return { count: unserved.length, items: unserved };
}

function some(names: string[], count = names.length): string {
  return names.slice(0, 3).join(", ") + (count > 3 ? ` and ${count - 3} more` : "");
}
