import { messageOf, refuse, UserError } from "../../../common/errors.ts";
import type { Settings } from "../../../config/settings.ts";
import type { Problem } from "../../../language/problem.ts";
import type { CheckReport, Submission } from "../../../operations/drafts.ts";
import { submissionsAt } from "../../drafts.ts";

const TIMEOUT_MS = 120_000;

/** Has a running service check the files, so that its policy and its actions need not leave it. */
export async function checkOnServer(
  settings: Settings,
  paths: string[],
  server: string,
  source: string | undefined,
): Promise<{ files: unknown[]; problems: Problem[]; missing: string[]; against: string }> {
  const url = URL.canParse(server) ? new URL(server) : null;
  if (!url?.protocol.startsWith("http") || url.username || url.password) {
    refuse("--server must be the service's http:// or https:// address, without a login.");
  }
  const token = settings.ACTIVITY_API_TOKEN?.trim();
  if (!token) {
    const cure = "The service's operator makes one with `activity-core tokens create`.";
    refuse(`--server needs ACTIVITY_API_TOKEN, a token with the read scope. ${cure}`);
  }

  const { submissions, problems, missing } = await submissionsAt(settings, paths, source);
  const endpoint = `${url.origin}${url.pathname.replace(/(\/api)?\/*$/, "")}/api/check`;
  const reports = await Promise.all(submissions.map((submission) => submit(endpoint, token, submission)));
  return {
    files: submissions.flatMap(({ files }) => files),
    problems: [...problems, ...reports.flatMap((report) => report.problems)],
    missing,
    against: reports.length > 0 ? ` as the source ${reports.map((one) => one.source).join(", ")} of ${url.host}` : "",
  };
}

async function submit(endpoint: string, token: string, submission: Submission): Promise<CheckReport> {
  const response = await fetch(endpoint, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify(submission),
    redirect: "manual",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((error: Error) => {
    throw new UserError(`Nothing answers at ${endpoint} (${messageOf(error.cause ?? error)}).`);
  });
  const reply = (await response.json().catch(() => null)) as (CheckReport & { error?: string }) | null;
  if (response.ok && Array.isArray(reply?.problems)) return reply;
  const reason = reply?.error ?? "Is that the address of activity-core?";
  throw new UserError(`${endpoint} answered ${response.status}. ${reason}`);
}
