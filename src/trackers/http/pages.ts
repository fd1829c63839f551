/** Lists whose pages are joined by the `Link` header. */
import * as z from "zod";
import type { Pager } from "../forges/dialect.ts";
import type { Api, ApiRequest } from "./api.ts";

/** Follows `Link`, but takes only its query, so the token goes nowhere but to our own address. */
export async function* pages<T>(api: Api, page: z.ZodType<T>, first: ApiRequest, per_page = 100): AsyncGenerator<T> {
  for (let request = { ...first, query: { ...first.query, per_page } }; ; ) {
    const reply = await api.send(request);
    if (reply.status >= 300) return;
    yield api.parse(page, request, reply);
    const next = /<[^>?]*\?([^>]*)>;\s*rel="next"/.exec(reply.headers.get("link") ?? "")?.[1];
    if (!next) return;
    request = { ...first, query: { ...first.query, per_page, ...Object.fromEntries(new URLSearchParams(next)) } };
  }
}

export function linkPager(api: Api): Pager {
  return async function* list(item, request) {
    for await (const items of pages(api, z.array(item), request)) yield* items;
  };
}
