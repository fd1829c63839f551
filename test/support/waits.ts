/** Plays the router's and the workers' parts in waits, on a stage. */
import { randomUUID } from "node:crypto";
import { routeEvents } from "../../src/routing/route.ts";
import { endWaits } from "../../src/routing/waits.ts";
import { BUILD_FILES } from "./builds.ts";
import type { createStage } from "./stage.ts";

/** `ci.build` starts waits, and `ci.fixed`, with the same attributes, cancels them. */
export const WAIT_FILES = {
  ...BUILD_FILES,
  "event-types/ci.fixed.md": BUILD_FILES["event-types/ci.build.md"].replace("ci.build", "ci.fixed"),
};

export function waitDriver({ db, store, services, pass }: Awaited<ReturnType<typeof createStage>>) {
  const bus = { oldestUnrouted: async (): Promise<Date | null> => null };

  function envelope(type: string, fields: object, at = Date.now()) {
    const attributes = { repo_full_name: "acme/app", kind: "", job: "a", ok: false, parts: [], ...fields };
    return { id: randomUUID(), type, version: 1, publisher: "ci", timestamp: new Date(at).toISOString(), attributes };
  }

  async function route(type: string, fields: object, at?: number) {
    const catalogue = await store.catalogues.latest();
    return db.$transaction((tx) => routeEvents(tx, catalogue, [{ envelope: envelope(type, fields, at), chain: [] }]));
  }

  /** Gives each queued run a turn. */
  async function work() {
    const where = { finished_at: null, dispatch_at: { lte: new Date() } };
    for (const { id } of await db.activityRun.findMany({ where, orderBy: { seq: "asc" } })) await pass(id);
  }

  async function endDue() {
    while ((await endWaits({ ...store, bus, log: services.log })) === true);
  }

  return { bus, envelope, route, work, endDue, runAll: () => work().then(endDue).then(work) };
}
