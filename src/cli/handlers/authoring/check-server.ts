import type { Settings } from "../../../config/settings.ts";
import type { Problem } from "../../../language/problem.ts";
import type { CheckReport } from "../../../operations/drafts.ts";
import { distinctProblems, submissionsAt } from "../../drafts.ts";
import { serverAt } from "../../server.ts";

/** Has a running service check the files, so that its policy and its actions need not leave it. */
export async function checkOnServer(
  settings: Settings,
  paths: string[],
  address: string,
  source: string | undefined,
): Promise<{ files: unknown[]; problems: Problem[]; missing: string[]; against: string }> {
  const server = serverAt(address, settings);
  const { submissions, problems, missing } = await submissionsAt(settings, paths, source);
  const reports = await Promise.all(submissions.map((submission) => server.submit<CheckReport>("check", submission)));
  const sources = reports.map((one) => one.source).join(", ");
  return {
    files: submissions.flatMap(({ files }) => files),
    problems: distinctProblems([{ problems }, ...reports]),
    missing,
    against: sources && ` as the source ${sources} of ${server.host}`,
  };
}
