/** A fault is an error that no code expects. The work is tried again, and meanwhile its run shows the cause. */
import { messageOf } from "../language/errors.ts";
import { cleanText } from "../language/events/values.ts";
import { createRedactor } from "../redact.ts";
import type { Settings } from "../settings.ts";
import type { RunServices } from "./services.ts";

/** Libraries quote addresses and headers in their errors, and every reader of runs sees these. */
export function shownError(settings: Settings, error: unknown): string {
  return cleanText(createRedactor(settings.variables)(messageOf(error)));
}

/** Completes "waiting for …". */
export function afterFault(message: string): string {
  return `another try after a fault: ${message.trim().replace(/\s+/g, " ")}`;
}

/** For what an activity throws. The next pass that gets through replaces it. While Postgres is away nothing is shown. */
export async function showFault({ db, settings }: RunServices, runId: string, error: unknown): Promise<void> {
  await db.activityRun
    .updateMany({
      where: { id: runId, started_at: { not: null }, finished_at: null },
      data: { waiting_for: afterFault(shownError(settings, error)) },
    })
    .catch(() => {});
}
