/** The live workers, and what each is busy with. Their leases run on Postgres's clock, which they all share. */

import { EVERY_CAPABILITY } from "../language/actions/capability.ts";
import type { Queries } from "../store/database.ts";
import { Prisma, type Worker, type WorkerSlot } from "../store/generated/client.ts";
import type { Step } from "./steps.ts";

export type WorkerRow = Omit<Worker, "alive_until">;
export type Slot = Omit<WorkerSlot, "taken_at"> & Pick<Step, "action">;

/** A worker that has been silent for this long is taken for dead. */
const ALIVE_SECONDS = 8;
/** A waiting step renews its reservation each time that it looks for a worker. */
const RESERVED_MS = 60_000;

export function serves({ capabilities }: Pick<WorkerRow, "capabilities">, capability: string): boolean {
  return capabilities.includes(capability) || capabilities.includes(EVERY_CAPABILITY);
}

export async function reportAlive(queries: Queries, worker: WorkerRow): Promise<void> {
  await queries.$executeRaw(reportingAlive(worker));
}

export function reportingAlive({ id, capabilities, runs_with, specialist }: WorkerRow): Prisma.Sql {
  return Prisma.sql`
    INSERT INTO workers
    VALUES (${id}, ${capabilities}::text[], ${runs_with}, ${specialist}, now() + make_interval(secs => ${ALIVE_SECONDS}))
    ON CONFLICT (id) DO UPDATE SET runs_with = excluded.runs_with, alive_until = excluded.alive_until`;
}

/** Removes a worker that stops, and any that died long ago. */
export async function forgetWorkers(queries: Queries, id: string): Promise<void> {
  await queries.$executeRaw`DELETE FROM workers WHERE id = ${id} OR alive_until < now() - interval '1 hour'`;
}

/** A lease that ends far from now was written while the clock was ahead, by a worker that has not reported since. */
export function liveWorkers(queries: Queries): Promise<WorkerRow[]> {
  return queries.$queryRaw`
    SELECT id, capabilities, runs_with, specialist FROM workers
    WHERE alive_until > now() AND alive_until < now() + interval '1 minute' ORDER BY id`;
}

/** Those of every revision, since an open run keeps the actions that it began with. */
export async function knownCapabilities(queries: Queries): Promise<string[]> {
  const rows = await queries.$queryRaw<{ name: string }[]>`
    SELECT DISTINCT document->>'capability' AS name FROM catalogue_entries WHERE kind = 'action'`;
  return rows.map(({ name }) => name);
}

/** The slots of the other steps that are running now, or that a worker is being kept free for. */
export function busySlots(queries: Queries, exceptStepId: string): Promise<Slot[]> {
  const now = new Date();
  return queries.$queryRaw`
    SELECT slot.step_id, worker_id, exclusive, slot.attempt, action
    FROM task_spawn_log step JOIN worker_slots slot ON slot.step_id = step.id
    WHERE status IN ('pending', 'sending') AND step.id <> ${exceptStepId}
      AND (slot.attempt = step.attempt AND lease_until > ${now}
        OR slot.attempt IS NULL AND taken_at > ${new Date(now.getTime() - RESERVED_MS)})`;
}

/** Takes a worker for the step's attempt, or with no `attempt` reserves it. A later attempt's slot is left as it is. */
export async function takeSlot(queries: Queries, step: Step, slot: Omit<Slot, "step_id" | "action">): Promise<void> {
  await queries.$executeRaw`
    INSERT INTO worker_slots
    VALUES (${step.id}, ${slot.worker_id}, ${slot.exclusive}, ${slot.attempt}::int, ${new Date()})
    ON CONFLICT (step_id) DO UPDATE
    SET worker_id = excluded.worker_id, exclusive = excluded.exclusive, attempt = excluded.attempt, taken_at = excluded.taken_at
    WHERE coalesce(worker_slots.attempt, 0) <= ${step.attempt}`;
}

/** The worker that last ran another step of this run with the same affinity key. */
export async function previousWorker(queries: Queries, { id, run_id, affinity }: Step): Promise<string | null> {
  if (!affinity) return null;
  const [slot] = await queries.$queryRaw<{ worker_id: string }[]>`
    SELECT worker_id FROM task_spawn_log step JOIN worker_slots slot ON slot.step_id = step.id
    WHERE run_id = ${run_id} AND step.id <> ${id} AND affinity->>'key' = ${affinity.key} AND slot.attempt IS NOT NULL
    ORDER BY taken_at DESC LIMIT 1`;
  return slot?.worker_id ?? null;
}
