/** The steps that a cap is holding, and a person's decision on them. */
import type { ChangeReport } from "../common/change.ts";
import { UserError } from "../common/errors.ts";
import { decideHeldSteps, describeHeldDecision } from "../engine/control.ts";
import { pauseHolding } from "../engine/pauses.ts";
import { Prisma } from "../store/generated/client.ts";
import type { Caller } from "../store/tokens.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { type Offer, offer } from "./offers.ts";
import { type TaskItem, taskItemOf, WITH_DEFINITION } from "./tasks.ts";

/** The most that one press of a button decides, since its form names each step. */
export const MAX_OFFERED = 1000;
const MAX_NAMED = 5;

/** What a person is about to decide on. */
export interface Held {
  /** The definition or run that they belong to. */
  id: string;
  /** Oldest first. */
  ids: string[];
  /** More are held than `ids` has. */
  more: boolean;
  /** The first few. */
  tasks: TaskItem[];
}

async function stepsOf({ db }: CatalogueStore, id: string): Promise<Prisma.LedgerStepWhereInput> {
  const definition = await db.activityDefinition.findUnique({ where: { id }, select: { lineage: true } });
  return definition ?? { OR: [{ id }, { run_id: id }] };
}

/** What is held of a definition or a run. */
export async function findHeld(store: CatalogueStore, id: string): Promise<Held> {
  const { ledgerStep } = store.db;
  const { lineage } = await stepsOf(store, id);
  const owner = lineage === undefined ? Prisma.sql`run_id = ${id}` : Prisma.sql`lineage = ${lineage}`;
  // With the range, and a limit that it cannot see, Postgres reads an index in order and stops early.
  const rows = await store.db.$queryRaw<{ id: string }[]>`
    SELECT id FROM task_spawn_log WHERE ${owner} AND status BETWEEN 'held' AND 'held'
    ORDER BY status, seq LIMIT (SELECT ${MAX_OFFERED + 1}::int)`;
  const orderBy = { seq: "asc" } as const;
  const ids = rows.slice(0, MAX_OFFERED).map((row) => row.id);
  const first = { id: { in: ids.slice(0, MAX_NAMED) } };
  const named = ids.length > 0 ? await ledgerStep.findMany({ where: first, include: WITH_DEFINITION, orderBy }) : [];
  return { id, ids, more: rows.length > ids.length, tasks: named.map(taskItemOf) };
}

export function heldOffer(caller: Caller, control: "release" | "discard", id: string, count: number): Offer {
  return offer(caller, control, id, count > 0 ? null : { reason: nothingHeld(id) });
}

function nothingHeld(id: string): string {
  return `Nothing of ${id} is held.`;
}

export interface Decided extends ChangeReport {
  /** How many held steps there were. */
  count: number;
  runs: string[];
}

/** Lets the held steps of a definition, a run or a single task go ahead, or drops them. With `only`, no others than those. */
export async function decideHeld(
  store: CatalogueStore,
  id: string,
  verdict: "release" | "discard",
  by: string,
  only?: string[],
): Promise<Decided> {
  const all = await stepsOf(store, id);
  const steps = await decideHeldSteps(store.db, { AND: [all, { id: only && { in: only } }] }, verdict, by);
  if (steps.length === 0) {
    const what = only ? "None of those tasks is held any more." : nothingHeld(id);
    throw new UserError(`${what} \`activity-core tasks --status held\` lists what is.`, "not_found");
  }
  const runs = [...new Set(steps.map((step) => step.run_id))];
  const gone = only ? new Set(only).size - steps.length : 0;
  const left = only ? await store.db.ledgerStep.count({ where: { ...all, status: "held" } }) : 0;
  const warnings = [
    gone > 0 && `${gone} of those that were shown had been decided already.`,
    left > 0 && `${left} more ${left === 1 ? "is" : "are"} still held.`,
    verdict === "release" && (await pauseHolding(store.db, runs)),
  ];
  return {
    count: steps.length,
    runs,
    changed: steps.map((step) => step.id),
    message: describeHeldDecision(verdict, steps.length),
    warning: warnings.filter(Boolean).join(" ") || undefined,
  };
}
