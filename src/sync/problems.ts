/** Keeps what a sync found wrong, since its output is gone by the time that somebody asks. */
import { cleanJson } from "../language/events/values.ts";
import type { Problem } from "../language/problem.ts";
import { asJson, type Queries } from "../store/database.ts";

/** `definitions` includes the policy. `checkout` is for a sync that was refused as a whole. */
export type SyncPart = "event types" | "actions" | "definitions" | "checkout";

export interface PartProblems {
  part: SyncPart;
  errors: number;
  warnings: number;
  problems: Problem[];
  synced_at: Date;
}

const STORED_PROBLEMS = 100;

/** The first of them, errors first, in a form that Postgres takes. */
export function storable(problems: Problem[]): Problem[] {
  return cleanJson(problems.toSorted((a, b) => a.severity.localeCompare(b.severity)).slice(0, STORED_PROBLEMS));
}

/** A part that is not given keeps the problems that it had. */
export async function recordProblems(db: Queries, parts: Partial<Record<SyncPart, Problem[]>>): Promise<void> {
  for (const [part, problems] of Object.entries(parts)) {
    const errors = problems.filter(({ severity }) => severity === "error").length;
    const row = {
      errors,
      warnings: problems.length - errors,
      problems: asJson(storable(problems)),
      synced_at: new Date(),
    };
    await db.syncProblems.upsert({ where: { part }, create: { part, ...row }, update: row });
  }
}

export async function lastProblems(db: Queries): Promise<PartProblems[]> {
  return (await db.syncProblems.findMany({ orderBy: { part: "desc" } })) as unknown as PartProblems[];
}
