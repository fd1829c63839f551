/** The API of Gitea and Forgejo. The addresses that it gives are built from its ROOT_URL, which may not be ours. */
import * as z from "zod";
import type { Pager } from "../forges/dialect.ts";
import { type Api, createApi, jsonTransport } from "../http/api.ts";
import type { Server } from "../http/exchange.ts";
import { component } from "../http/url.ts";
import type { Call } from "../sink.ts";

export interface GiteaAccess {
  url: string;
  token: string;
}

const PAGE_SIZE = 50;
/** Without these, Gitea works out each commit's diff and signature. */
export const BRIEF_COMMITS = { stat: "false", files: "false", verification: "false" };

export function createGiteaApi({ url, token }: GiteaAccess, prefix = "/api/v1"): Api {
  const base = url.replace(/\/api\/v1$/, "") + prefix;
  const server: Server = {
    name: "Gitea",
    url: base,
    settings: { url: "GITEA_URL", token: "GITEA_TOKEN" },
    shortList: (limit) => ({ limit, ...BRIEF_COMMITS }),
    relocate(target) {
      const rest = /\/api\/v1(\/.*)/.exec(target.pathname)?.[1];
      return rest ? new URL(base + rest + target.search) : target;
    },
  };
  return createApi(server, jsonTransport(server, `token ${token}`, asciiJson));
}

/** Gitea reads long JSON in pieces, and spoils a character whose bytes fall into two of them. It never spoils an escape. */
function asciiJson(body: object): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(body).replace(/[^ -~]/g, escaped);
}

export async function isOrganisation(api: Api, owner: string, { signal }: Call): Promise<boolean> {
  return (await api.send({ path: `/orgs/${component(owner)}`, tolerate: [404], signal })).status !== 404;
}

/** Counts pages, since not every list has a `Link` header. The server may hold fewer to a page than we ask for. */
export function giteaPager(api: Api): Pager {
  return async function* list(item, base) {
    let [page, received, lastTotal, lastPage] = [1, 0, 0, ""];
    for (;;) {
      const request = { ...base, query: { limit: PAGE_SIZE, ...base.query, page } };
      const reply = await api.send(request);
      if (reply.status >= 300) return;
      const items = api.parse(z.array(item).nullable(), request, reply) ?? [];
      const total = Number(reply.headers.get("x-total-count") ?? Number.POSITIVE_INFINITY);
      if (total < lastTotal) {
        // The list shrank, so an item may have slipped onto a page that was already read.
        [page, received, lastTotal, lastPage] = [1, 0, 0, ""];
        continue;
      }
      // Some lists ignore `page` and give everything each time.
      const content = JSON.stringify(items);
      if (items.length === 0 || (content === lastPage && total === lastTotal)) return;
      yield* items;
      [page, received, lastTotal, lastPage] = [page + 1, received + items.length, total, content];
      if (received >= total) return;
    }
  };
}
