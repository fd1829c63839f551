/** A fault is an error that no code expects. The work is tried again, and meanwhile its run shows the cause. */

import { messageOf } from "../common/errors.ts";
import type { Settings } from "../config/settings.ts";
import { cleanText } from "../language/events/values.ts";
import { createRedactor } from "../telemetry/redact.ts";

/** Libraries quote addresses and headers in their errors, and every reader of runs sees these. */
export function shownError(settings: Settings, error: unknown): string {
  return cleanText(createRedactor(settings.variables)(messageOf(error)));
}
