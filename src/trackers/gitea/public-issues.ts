/** From Gitea 1.24, a private repository can open its issues to everyone. Only asking without a token shows that. */
import { jsonTransport } from "../http/api.ts";
import type { Server } from "../http/exchange.ts";
import { failureOf, outageOf } from "../http/failures.ts";
import { repoPath } from "../http/url.ts";
import type { Call } from "../sink.ts";

export async function hasPublicIssues(server: Server, repo: string, { signal }: Call): Promise<boolean> {
  const request = { path: `${repoPath(repo)}/issues`, query: { type: "issues", limit: 1 }, anonymous: true, signal };
  const reply = await jsonTransport(server, undefined)(request);
  if (reply.status === 429 || reply.status >= 500) throw outageOf(server, reply) ?? failureOf(server, request, reply);
  return Array.isArray(reply.data);
}
