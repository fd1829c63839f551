/**
 * Whether a worker with `--capabilities` may also take ordinary runs. It often lacks the trackers' settings, and would
 * then send tasks to the null sink. So it takes runs only while it has all that the other processes run with.
 */
import { setTimeout as sleep } from "node:timers/promises";
import type { Settings } from "../../config/settings.ts";
import { liveWorkers } from "../../engine/workers.ts";
import type { Queries } from "../../store/database.ts";
import { selectedTrackers } from "../../trackers/configure.ts";

const OUTWAIT_MS = 30_000;
const USED_BY_RUNS = /^(LLM_(MODEL|BASE_URL|API_KEY)|HTTP_ALLOWED_HOSTS|NOTIFY_URL(_\w+)?)$/;

/** The trackers in their order, each with its host. */
export function trackersOf(settings: Settings): string {
  return selectedTrackers(settings)
    .map(({ name, values: { url } }) => (url ? `${name} at ${new URL(url).host}` : name))
    .join(", ");
}

/** An ordinary worker's settings are the measure. Until one has started, those of any process with a tracker are. */
export async function recordSetup(queries: Queries, settings: Settings, origin: "worker" | "other"): Promise<void> {
  const trackers = trackersOf(settings);
  if (origin === "other" && selectedTrackers(settings).every(({ kind }) => kind.onlyRecords)) return;
  const names = origin === "worker" ? Object.keys(settings.variables).filter((name) => USED_BY_RUNS.test(name)) : [];
  const row = { origin, trackers, settings: names };
  await queries.runSetup.upsert({ where: { origin }, create: row, update: row });
  if (origin === "worker") await outwaitSpecialists(queries, trackers);
}

/** One that started first may be taking runs with other trackers. It stops within a second or two. */
async function outwaitSpecialists(queries: Queries, trackers: string): Promise<void> {
  for (const giveUpAt = Date.now() + OUTWAIT_MS; Date.now() < giveUpAt; await sleep(200)) {
    const workers = await liveWorkers(queries);
    if (!workers.some(({ specialist, runs_with }) => specialist && runs_with && runs_with !== trackers)) return;
  }
}

/** What these settings lack for ordinary runs, or null. */
export async function lackForRuns(queries: Queries, settings: Settings): Promise<string | null> {
  const setups = await queries.runSetup.findMany();
  const setup = setups.find(({ origin }) => origin === "worker") ?? setups[0];
  if (!setup) return null;
  if (setup.trackers !== trackersOf(settings)) return `the same trackers (${setup.trackers})`;
  return setup.settings.filter((name) => !settings.variables[name]).join(", ") || null;
}
