/** The request for the health checks that only a worker can make, and its answer. Times are Postgres's. */
import type { Check } from "../common/finding.ts";
import type { Queries } from "./database.ts";

export interface WorkerAnswer {
  checks: Check[] | null;
  /** The age of `checks`. */
  age_ms: number | null;
  /** How long the open request has waited, if there is one. */
  asked_ms: number | null;
  is_taken: boolean;
}

/** After this long, a worker that has taken the request is presumed to have died. */
const TAKEN_SECONDS = 300;

/** A time in the future was written under a wrong clock, and counts as none. */
export async function readWorkerAnswer(db: Queries): Promise<WorkerAnswer> {
  const [row] = await db.$queryRaw<WorkerAnswer[]>`
    SELECT checks, taken_at IS NOT NULL AS is_taken,
      CASE WHEN checked_at <= now() THEN extract(epoch FROM now() - checked_at) * 1000 END::float8 AS age_ms,
      CASE WHEN asked_at <= now() THEN extract(epoch FROM now() - asked_at) * 1000 END::float8 AS asked_ms
    FROM worker_checks`;
  return row ?? { checks: null, age_ms: null, asked_ms: null, is_taken: false };
}

export async function askWorker(db: Queries): Promise<void> {
  await db.$executeRaw`
    INSERT INTO worker_checks AS old (asked_at) VALUES (now())
    ON CONFLICT (id) DO UPDATE SET asked_at = now() WHERE old.asked_at IS NULL OR old.asked_at > now()`;
}

/** True for only one of the workers that try. */
export async function takeRequest(db: Queries): Promise<boolean> {
  const taken = await db.$executeRaw`
    UPDATE worker_checks SET taken_at = now()
    WHERE asked_at IS NOT NULL
      AND (taken_at IS NULL OR taken_at NOT BETWEEN now() - ${TAKEN_SECONDS}::int * interval '1 s' AND now())`;
  return taken > 0;
}

export async function answerRequest(db: Queries, checks: Check[]): Promise<void> {
  await db.$executeRaw`
    UPDATE worker_checks SET checks = ${JSON.stringify(checks)}::jsonb, checked_at = now(), asked_at = NULL, taken_at = NULL`;
}

export async function forgetWorkerAnswer(db: Queries): Promise<void> {
  await db.workerChecks.deleteMany();
}
