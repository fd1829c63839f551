import { expect } from "vitest";
import { queueRuns } from "../../src/engine/queue.ts";
import { showRun } from "../../src/operations/runs.ts";
import { definitionNamed } from "../../src/store/catalogue.ts";
import { unique } from "./actions.ts";
import type { Instance } from "./instance.ts";

/** Queues a run of a synced definition, without the cost of a command, and gives its id. */
export async function queueRun({ db, store }: Instance, id: string, params = {}) {
  const catalogue = await store.catalogues.latest();
  const cause = { kind: "manual" as const, now: new Date().toISOString(), params };
  const run = { definition: definitionNamed(catalogue, id), revision: catalogue.revision, cause };
  return (await queueRuns(db, [{ ...run, causeId: unique(), label: "manual", summary: "a test" }]))[0];
}

export async function endOf({ db, store }: Instance, id: string) {
  await expect.poll(() => db.activityRun.count({ where: { id, finished_at: null } })).toBe(0);
  return showRun(store, id);
}

export async function runToEnd(instance: Instance, id: string, params = {}) {
  return endOf(instance, await queueRun(instance, id, params));
}

export async function waitsFor({ store }: Instance, id: string, reason: string) {
  await expect.poll(async () => (await showRun(store, id)).waiting_for ?? "").toContain(reason);
}

/** Each step as `id status`, with `undo` before those that take one back. */
export function statuses({ steps }: Awaited<ReturnType<typeof showRun>>) {
  return steps.map(({ direction, step, status }) => `${direction === "undo" ? "undo " : ""}${step} ${status}`);
}
