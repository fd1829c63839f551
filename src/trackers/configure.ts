/** From settings to trackers. Nothing here makes a request. */

import { expiring } from "../common/deadline.ts";
import { SECOND } from "../common/duration.ts";
import { memoizeWeakly } from "../common/memoize.ts";
import type { Settings } from "../config/settings.ts";
import { chosenAmong } from "../config/trackers.ts";
import type { Queries } from "../store/database.ts";
import { receivedTrackers } from "../store/named-trackers.ts";
import { trackUptime } from "../store/receivers.ts";
import type { CatchUpParts, CatchUpProgress, ClientModule, TrackerClient } from "./client.ts";
import type { Forge } from "./forge.ts";
import type { Tracker } from "./kind.ts";
import { KIND_NAMES, KINDS } from "./registry.ts";
import type { IssueSink } from "./sink.ts";

// Found by the folder's name, since a descriptor that imported its client would make `check` load that too.
const modules: ClientModule[] = await Promise.all(KINDS.map(({ name }) => import(`./${name}/client.ts`)));
const moduleOf = ({ kind }: Tracker): ClientModule => modules[KINDS.indexOf(kind)] as ClientModule;

/** Built once, so that all its users share its caches and tokens. */
export const clientOf = memoizeWeakly((tracker: Tracker): TrackerClient => moduleOf(tracker).createClient(tracker));

/** In the order of ISSUE_SINK. The first is the default. */
export function selectedTrackers({ ISSUE_SINK, trackers }: Settings): Tracker[] {
  const chosen = chosenAmong(trackers, ISSUE_SINK);
  return chosen.length > 0 ? chosen : trackers.filter(({ kind }) => kind.onlyRecords);
}

export function configureSinks(settings: Settings): IssueSink[] {
  return selectedTrackers(settings).map((tracker) => clientOf(tracker).sink);
}

/** The selected trackers that can also be read from. */
export function configureForges(settings: Settings): Map<string, Forge> {
  const forges = selectedTrackers(settings).flatMap((tracker) => (tracker.kind.forge && clientOf(tracker).forge) ?? []);
  return new Map(forges.map((forge) => [forge.name, forge]));
}

/** Has each forge fetch what it did while its webhooks did not arrive. See docs/reference/catch-up.md. */
export function startCatchUp(given: Omit<CatchUpParts, "uptime" | "stopping" | "deadline">): { stop(): Promise<void> } {
  const { trackers, TRACKER_TIMEOUT_SECONDS } = given.settings;
  const stop = new AbortController();
  const deadline = (): AbortSignal =>
    expiring(TRACKER_TIMEOUT_SECONDS * SECOND, new Error("no answer in time"), stop.signal);
  const parts = { ...given, uptime: trackUptime(given.db, given.log), stopping: stop.signal, deadline };
  const running = trackers.map((tracker) => moduleOf(tracker).startCatchUp?.(tracker, parts));
  return {
    async stop() {
      stop.abort();
      await Promise.all([parts.uptime, ...running].map((one) => one?.stop()));
    },
  };
}

/** For each forge that has something to catch up. `source` is what the mappings of its webhooks name. */
export async function catchUpProgress(db: Queries): Promise<(CatchUpProgress & { tracker: string; source: string })[]> {
  const trackers = [...KINDS.map(({ name }) => ({ name, kind: name })), ...(await receivedTrackers(db))];
  const all = [];
  for (const { name, kind } of trackers) {
    const progress = await modules[KIND_NAMES.indexOf(kind)]?.catchUpProgress?.(db, name);
    if (progress) all.push({ ...progress, tracker: name, source: kind });
  }
  return all;
}
