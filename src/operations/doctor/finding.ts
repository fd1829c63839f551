import { within } from "../../deadline.ts";
import { UserError } from "../../language/errors.ts";
import { reasonOf } from "../../store/database.ts";
import { TrackerError } from "../../trackers/sink.ts";

/** `failed` keeps the service from working. A `warning` waits for a person. The message says what to do. */
export interface Finding {
  status: "ok" | "warning" | "failed" | "skipped";
  message: string;
}

export const ok = (message: string): Finding => ({ status: "ok", message });
export const warning = (message: string): Finding => ({ status: "warning", message });
export const failed = (message: string): Finding => ({ status: "failed", message });
export const skipped = (message: string): Finding => ({ status: "skipped", message });

const PATIENCE_MS = 20_000;

/** A check that throws or hangs has failed. `cure` goes with the errors that were not written for people. */
export function attempt(cure: string, check: () => Promise<Finding[]>, ms = PATIENCE_MS): Promise<Finding[]> {
  return within(ms, check()).catch((error: unknown) => {
    if (error instanceof UserError || error instanceof TrackerError) return [failed(error.message)];
    const cause = error instanceof TypeError && error.cause ? error.cause : error;
    return [failed(`${cure} (${reasonOf(cause)})`)];
  });
}

/** A GET that follows no redirect, so that a token goes only to the address in the settings. */
export function get(url: string, headers: Record<string, string> = {}): Promise<Response> {
  return fetch(url, { headers, redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) });
}
