/**
 * The checks that ask a server. A service makes them only while somebody looks, and keeps their results, so that a page
 * which refreshes itself causes no requests, and a server that hangs holds up no page.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { within } from "../../common/deadline.ts";
import { MINUTE, SECOND } from "../../common/duration.ts";
import { type Check, type Finding, unknown } from "../../common/finding.ts";
import { type Loop, startLoop } from "../../common/loop.ts";
import type { Settings } from "../../config/settings.ts";
import type { Queries } from "../../store/database.ts";
import {
  answerRequest,
  askWorker,
  forgetWorkerAnswer,
  readWorkerAnswer,
  takeRequest,
  type WorkerAnswer,
} from "../../store/worker-checks.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import type { Logger } from "../../telemetry/log.ts";
import { lackForRuns } from "../../worker/capabilities/setup.ts";
import { checksOf, needsAttention } from "./health.ts";
import { checkOutside } from "./outside.ts";

/** How long a result is kept: of a check in this process, of a worker's, and of a worker's that found trouble. */
const KEEP_MS = { here: 10 * SECOND, worker: 5 * MINUTE, trouble: MINUTE };
/** A result that is due for renewal is still shown for this long. */
const GRACE_MS = MINUTE;
/** How long after its start a check is waited for: when there is an earlier result to show, and when there is none. */
const PATIENCE_MS = { renewal: 250, first: 2 * SECOND };
const POLL_MS = { reader: 50, worker: 5 * SECOND };

const UNDER_WAY = unknown("This check has not ended yet. Look again in a moment.");

/** Keeps the result of a check that this process makes. One that began before `notBefore` is void. */
export function keptHere(
  name: string,
  { variables }: Settings,
  check: () => Promise<Finding[]>,
): (notBefore?: number) => Promise<Check[]> {
  let last: { began: number; ended: number; checks: Check[] } | undefined;
  let patience: Promise<unknown> | undefined;

  async function renew(): Promise<void> {
    const began = Date.now();
    const findings = await check().finally(() => {
      patience = undefined;
    });
    last = { began, ended: performance.now(), checks: checksOf({ [name]: findings }, variables) };
  }

  return async (notBefore = 0) => {
    const youngerThan = (ms: number): Check[] | null =>
      last && last.began >= Math.min(notBefore, Date.now()) && performance.now() - last.ended < ms ? last.checks : null;
    // While a server is slow to answer, its earlier trouble is still shown, but not that it was well.
    const usable = (): Check[] | null => youngerThan(KEEP_MS.here + (last?.checks.some(needsAttention) ? GRACE_MS : 0));
    if (!youngerThan(KEEP_MS.here)) {
      patience ??= within(usable() ? PATIENCE_MS.renewal : PATIENCE_MS.first, renew()).catch(() => {});
      await patience;
    }
    return usable() ?? checksOf({ [name]: [UNDER_WAY] }, {});
  };
}

/** What a worker has found of the trackers, the model and the connections, whose settings this process may lack. */
export async function keptByWorker(db: Queries): Promise<Check[]> {
  let answer = await readWorkerAnswer(db);
  if (answer.asked_ms === null && !resultOf(answer, 0)) {
    await askWorker(db);
    answer = { ...answer, asked_ms: 0 };
  }
  const patience = resultOf(answer, GRACE_MS) ? PATIENCE_MS.renewal : PATIENCE_MS.first;
  while (answer.asked_ms !== null && answer.asked_ms < patience) {
    await sleep(POLL_MS.reader);
    answer = await readWorkerAnswer(db);
  }
  const result = resultOf(answer, GRACE_MS);
  if (result) return result;

  const isUnheard = !answer.is_taken && (answer.asked_ms ?? 0) > 2 * POLL_MS.worker;
  const finding = isUnheard
    ? unknown("They could not be checked, because no worker has answered. Start one, or see its log.")
    : UNDER_WAY;
  // Trouble that was found earlier is shown, with its age, until it is known to be over.
  const earlier = answer.checks?.filter(needsAttention) ?? [];
  return [...checksOf({ trackers: [{ ...finding, subject: "Trackers and model" }] }, {}), ...earlier];
}

function resultOf({ checks, age_ms }: WorkerAnswer, graceMs: number): Check[] | null {
  const keepMs = checks?.some(needsAttention) ? KEEP_MS.trouble : KEEP_MS.worker;
  return age_ms !== null && age_ms < keepMs + graceMs ? checks : null;
}

/** A worker's side of `keptByWorker`. A specialist answers only while it has the settings that runs use. */
export async function answerHealthRequests(
  store: CatalogueStore,
  settings: Settings,
  log: Logger,
  { specialist }: { specialist: boolean },
): Promise<Pick<Loop, "stop">> {
  const { db } = store;
  // It may have been started to put a new token in force.
  await forgetWorkerAnswer(db);

  async function answer(): Promise<void> {
    await answerRequest(db, checksOf(await checkOutside(settings, store), settings.variables));
  }

  async function turn(): Promise<void> {
    if (specialist && (await lackForRuns(db, settings))) return;
    // Not awaited, so that a tracker which hangs does not hold up a stop.
    if (await takeRequest(db)) answer().catch((error: unknown) => log.warn({ err: error }, "A health check failed"));
  }
  return startLoop("Answering health checks", POLL_MS.worker, log, turn, db.changesTo("worker_checks"));
}
