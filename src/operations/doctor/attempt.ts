import { within } from "../../common/deadline.ts";
import { SECOND } from "../../common/duration.ts";
import { UserError } from "../../common/errors.ts";
import { type Finding, failed } from "../../common/finding.ts";
import type { Settings } from "../../config/settings.ts";
import { reasonOf } from "../../store/database.ts";
import { TrackerError } from "../../trackers/sink.ts";

const TIMEOUT_MS = 20_000;

/** A check that throws or hangs has failed. `cure` goes with the errors that were not written for people. */
export function attempt(cure: string, check: () => Promise<Finding[]>, ms = TIMEOUT_MS): Promise<Finding[]> {
  return within(ms, check()).catch((error: unknown) => {
    if (error instanceof UserError || error instanceof TrackerError) return [failed(error.message)];
    const cause = error instanceof TypeError && error.cause ? error.cause : error;
    return [failed(`${cure} (${reasonOf(cause)})`)];
  });
}

/** A GET that follows no redirect, so that a token goes only to the address in the settings. */
export function get(url: string, headers: Record<string, string> = {}): Promise<Response> {
  return fetch(url, { headers, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
}

/** As long as the service gives one call, so that a tracker which is only slow does not fail. */
export function trackerTimeoutMs({ TRACKER_TIMEOUT_SECONDS }: Settings): number {
  return TRACKER_TIMEOUT_SECONDS * SECOND;
}
