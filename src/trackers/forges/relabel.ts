/** Adding and removing single labels, which leaves alone what anybody else sets meanwhile. */
import { cleanText } from "../../language/events/values.ts";
import type { ApiRequest } from "../http/api.ts";
import { complaint, failureOf, type Reply } from "../http/failures.ts";
import { component, repoPath } from "../http/url.ts";
import { foundIn } from "../losses.ts";
import type { Call, IssueRef } from "../sink.ts";
import { collect, type Dialect, issuePath } from "./dialect.ts";
import { labelReply, listOf } from "./replies.ts";

/** Those of `names` that the repository has. */
export async function existingLabels(forge: Dialect, repo: string, names: string[], call: Call): Promise<string[]> {
  const existing = await collect(forge.list(labelReply, { path: `${repoPath(repo)}/labels`, signal: call.signal }));
  return foundIn(
    existing.map((label) => label.name),
    names,
  );
}

export async function addLabels(forge: Dialect, ref: IssueRef, names: string[], call: Call): Promise<string[] | null> {
  const labels = await forge.labelValues(ref.repo, names.map(cleanText), call);
  if (labels.length === 0) return null;
  const path = `${issuePath(ref)}/labels`;
  const request = { method: "POST" as const, path, body: { labels }, tolerate: [403, 422], signal: call.signal };
  const reply = await forge.api.send(request);
  if (reply.status < 300) return forge.api.parse(listOf(labelReply), request, reply).map((label) => label.name);
  requireUnarchived(forge, request, reply);
  // Making a label takes more rights than setting one.
  const fewer = await existingLabels(forge, ref.repo, names, call);
  return fewer.length < names.length ? addLabels(forge, ref, fewer, call) : null;
}

export async function removeLabel(forge: Dialect, ref: IssueRef, name: string, call: Call): Promise<void> {
  for (const address of await forge.labelAddresses(ref, name, call)) {
    const path = `${issuePath(ref)}/labels/${component(address)}`;
    const request = { method: "DELETE" as const, path, tolerate: [403, 404, 422], signal: call.signal };
    requireUnarchived(forge, request, await forge.api.send(request));
  }
}

/** GitHub gives 403 for this too, but here more than a label is lost. */
function requireUnarchived({ api }: Dialect, request: ApiRequest, reply: Reply): void {
  if (reply.status === 403 && /archived/i.test(complaint(reply))) throw failureOf(api.server, request, reply);
}
