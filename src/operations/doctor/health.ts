/** The list of findings that `doctor`, the Overview and `GET /api/health` show. */
import type { Check, Finding } from "../../common/finding.ts";
import type { Settings } from "../../config/settings.ts";
import { cleanText } from "../../language/events/values.ts";
import { createRedactor } from "../../telemetry/redact.ts";

export interface Health {
  /** False when a check has failed, or could not be made. */
  ok: boolean;
  checks: Check[];
}

/** By the name of the check. */
export type Findings = Record<string, Finding[]>;

/** Takes the secrets out. Only the process that has made a finding knows those that it may hold. */
export function checksOf(findings: Findings, variables: Settings["variables"]): Check[] {
  const redact = createRedactor(variables);
  const clean = (text: string): string => cleanText(redact(text));
  const checked_at = new Date().toISOString();
  return Object.entries(findings).flatMap(([check, found]) =>
    found.map(({ status, message, subject, link, advice }) => ({
      ...{ check, status, message: clean(message) },
      ...{ subject: subject && clean(subject), link, advice, checked_at },
    })),
  );
}

export function healthOf(checks: Check[]): Health {
  return { ok: checks.every(({ status }) => status !== "failed" && status !== "unknown"), checks };
}

export function needsAttention({ status, advice }: Finding): boolean {
  return status !== "ok" && status !== "skipped" && !advice;
}

/** The first three names, and how many more there are. */
export function some(names: string[], count = names.length): string {
  return names.slice(0, 3).join(", ") + (count > 3 ? ` and ${count - 3} more` : "");
}
