/** Keeps a worker on the list of live ones, polling the task queues that it serves and no others. */

import { type Loop, startLoop } from "../../common/loop.ts";
import { forgetWorkers, knownCapabilities } from "../../engine/workers.ts";
import { EVERY_CAPABILITY } from "../../language/actions/capability.ts";
import type { RunServices } from "../services.ts";
import { capabilityQueue, workerQueue } from "../workflows/protocol.ts";
import { startHeartbeat } from "./heartbeat.ts";
import { wakeWaitingSteps } from "./placement.ts";
import { lackForRuns, trackersOf } from "./setup.ts";

const POLL_MS = 1000;

export type Duty = Pick<Loop, "stop">;

export interface DutyOptions {
  /** A worker that is there for its capabilities. It takes ordinary runs only while it is fit to. */
  specialist: boolean;
  reachTemporal(): Promise<unknown>;
  takeRuns(): Promise<Duty>;
  takeSteps(taskQueue: string): Promise<Duty>;
}

export async function startDuties(services: RunServices, options: DutyOptions): Promise<Duty> {
  const { db, catalogues, settings, worker, log } = services;
  const { id, capabilities } = worker;
  const queues = new Map<string, Duty>();
  const trackers = trackersOf(settings);
  let runs: Duty | null = null;
  let uptime: Duty | null = null;
  let lack: string | null = null;
  let revision = -1;

  async function followCapabilities(): Promise<void> {
    const latest = (await catalogues.latest()).revision;
    if (latest === revision) return;
    const served = capabilities.includes(EVERY_CAPABILITY) ? await knownCapabilities(db) : capabilities;
    for (const name of served.length > 0 ? [workerQueue(id), ...served.map(capabilityQueue)] : []) {
      if (!queues.has(name)) queues.set(name, await options.takeSteps(name));
    }
    revision = latest;
  }

  async function followSetup(): Promise<void> {
    const before = lack;
    lack = options.specialist ? await lackForRuns(db, settings) : null;
    if (lack && lack !== before) log.info(`This worker leaves ordinary runs to others, because it lacks ${lack}`);
    if (lack) {
      await Promise.all([runs?.stop(), uptime?.stop()]);
      [runs, uptime] = [null, null];
    } else {
      runs ??= await options.takeRuns();
      uptime ??= await heartbeat.recordUptime(options.reachTemporal);
    }
    if (lack !== before) heartbeat.nudge();
  }

  // Listed before it checks its setup, so that an ordinary worker which starts at this moment waits for that check.
  const heartbeat = await startHeartbeat(services, () => ({
    id,
    capabilities,
    runs_with: runs || !lack ? trackers : null,
    specialist: options.specialist,
  }));
  const follow = (): Promise<void> => followCapabilities().then(followSetup);
  await follow().catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  const changes = db.changesTo("catalogue_revisions", "run_setups");
  const following = startLoop("Following the capabilities", POLL_MS, log, follow, changes);
  await wakeWaitingSteps(services, "capability");
  await wakeWaitingSteps(services, "room");

  async function stop(): Promise<void> {
    await heartbeat.stop();
    // The row runs out by itself if Postgres is away.
    await forgetWorkers(db, id).catch(() => {});
    await Promise.all([runs, uptime, ...queues.values()].map((duty) => duty?.stop()));
  }
  return { stop: () => following.stop().then(stop) };
}
