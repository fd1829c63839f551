/** Tries what the service will do with the token, in ways that change nothing. */
import { requireCode } from "../forges/reads.ts";
import { repoPath } from "../http/url.ts";
import { type Call, TrackerError } from "../sink.ts";
import type { Connector, Finding, Target } from "./connector.ts";

export async function checkRights(connector: Connector, target: Target, call: Call): Promise<Finding[]> {
  const { api } = connector;
  const { login, isUser } = await connector.account(call);
  const usable = target.samples.filter((repository) => repository.has_issues);
  const sample = (usable.find((repository) => repository.private) ?? usable[0])?.full_name;
  // Gitea checks a token's scope before it looks for the repository, so a made-up name tells something too.
  const repo = sample ?? `${target.owner}/activity-core-connect`;

  // Without a title no issue can come of this: it gives 422 with the right, and 403 without.
  const tolerate = sample ? [422] : [404, 422];
  const writing = api.send({
    method: "POST",
    path: `${repoPath(repo)}/issues`,
    body: {},
    tolerate,
    signal: call.signal,
  });
  const findings = await refusalOf(writing, "failed", `${login} cannot write issues.`);
  if (sample) {
    const reading = requireCode({ api }, sample, null, call);
    findings.push(...(await refusalOf(reading, "warning", `${login} cannot read code, so rules on files will fail.`)));
  }
  const readOnly = isUser
    ? usable.filter(({ permissions }) => !permissions.push).map(({ full_name }) => full_name)
    : [];
  if (readOnly.length > 0) {
    const names = `${readOnly.slice(0, 3).join(", ")}${readOnly.length > 3 ? " and others" : ""}`;
    const message = `${login} has no write access to ${names}. Give it that, or labels and assignees may be dropped there.`;
    findings.push({ step: "rights", status: "warning", message });
  }
  if (findings.length > 0) return findings;
  const message = sample
    ? `${login} can write issues and read code (tried on ${sample}).`
    : `The token of ${login} is valid. ${target.name} has no repository with issues to try it on.`;
  return [{ step: "rights", status: "ok", message }];
}

async function refusalOf(attempt: Promise<unknown>, status: Finding["status"], meaning: string): Promise<Finding[]> {
  try {
    await attempt;
    return [];
  } catch (error) {
    if (!(error instanceof TrackerError) || error.kind !== "permanent") throw error;
    return [{ step: "rights", status, message: `${meaning} ${error.message}` }];
  }
}
