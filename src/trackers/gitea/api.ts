/** The API of Gitea and Forgejo. The addresses that it gives are built from its ROOT_URL, which may not be ours. */

import * as z from "zod";
import { isJsonObject } from "../../common/json.ts";
import { missing, tokenOf, urlOf } from "../client.ts";
import type { Pager } from "../forges/dialect.ts";
import { type Api, createApi, jsonTransport, type Transport } from "../http/api.ts";
import type { Server } from "../http/exchange.ts";
import { component } from "../http/url.ts";
import type { Tracker } from "../kind.ts";
import type { Call } from "../sink.ts";

const PAGE_SIZE = 50;
/** Without these, Gitea works out each commit's diff and signature. */
export const BRIEF_COMMITS = { stat: "false", files: "false", verification: "false" };

export function createGiteaApi(tracker: Tracker, prefix = "/api/v1"): Api {
  const url =
    urlOf(tracker) ?? missing(tracker, "url", "the address of your Gitea or Forgejo, such as https://git.example.com");
  const token =
    tokenOf(tracker) ?? missing(tracker, "token", "an access token, made under Settings > Applications in Gitea");
  const base = url.replace(/\/api\/v1$/, "") + prefix;
  const server: Server = {
    name: "Gitea",
    url: base,
    settings: tracker.variables,
    shortList: (limit) => ({ limit, ...BRIEF_COMMITS }),
    relocate(target) {
      const rest = /\/api\/v1(\/.*)/.exec(target.pathname)?.[1];
      return rest ? new URL(base + rest + target.search) : target;
    },
  };
  return createApi(server, withMissingIssues(jsonTransport(server, `token ${token}`, asciiJson)));
}

/** Gitea answers 500 for the comments of an issue that does not exist, which would be waited out like an outage. */
function withMissingIssues(transport: Transport): Transport {
  return async (request) => {
    const reply = await transport(request);
    const path = reply.status === 500 && /^(.*\/issues\/\d+)\/comments$/.exec(request.path)?.[1];
    const issue = path ? await transport({ path, signal: request.signal }).catch(() => null) : null;
    // A bare 404 is a proxy's, and says nothing of the issue.
    return issue?.status === 404 && isJsonObject(issue.data) ? issue : reply;
  };
}

/** Gitea reads long JSON in pieces, and spoils a character whose bytes fall into two of them. It never spoils an escape. */
function asciiJson(body: object): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(body).replace(/[^ -~]/g, escaped);
}

export async function isGiteaOrganisation(api: Api, owner: string, { signal }: Call): Promise<boolean> {
  return (await api.send({ path: `/orgs/${component(owner)}`, tolerate: [404], signal })).status !== 404;
}

/** Counts pages, since not every list has a `Link` header. The server may hold fewer to a page than we ask for. */
export function giteaPager(api: Api): Pager {
  return async function* list(item, base) {
    let [page, size, lastTotal, lastPage] = [1, 1, 0, ""];
    for (;;) {
      const request = { ...base, query: { limit: PAGE_SIZE, ...base.query, page } };
      const reply = await api.send(request);
      if (reply.status >= 300) return;
      const items = api.parse(z.array(item).nullable(), request, reply) ?? [];
      const total = Number(reply.headers.get("x-total-count") ?? Number.POSITIVE_INFINITY);
      if (total < lastTotal) {
        // The list shrank, so as many items may have slipped onto pages that were already read.
        [page, lastTotal, lastPage] = [Math.max(1, page - Math.ceil((lastTotal - total) / size)), total, ""];
        continue;
      }
      // Some lists ignore `page` and give everything each time.
      const content = JSON.stringify(items);
      if (items.length === 0 || (content === lastPage && total === lastTotal)) return;
      yield* items;
      size = Math.max(size, items.length);
      if ((page - 1) * size + items.length >= total) return;
      [page, lastTotal, lastPage] = [page + 1, total, content];
    }
  };
}
