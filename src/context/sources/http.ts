import type { ZodType } from "zod";
import { anyJson } from "../../language/definitions/schema.ts";
import { DYN, listOf, STRING } from "../../language/expressions/types.ts";
import { defineSource } from "../descriptor.ts";
import { FEED_ITEM } from "../http/feed-item.ts";
import { checkRequest, requestKeys } from "../http/request.ts";
import { type Key, key, type TemplateKind } from "../keys.ts";

const { url, connection, path, parse, pages, timeout } = requestKeys;

function asKey<Value>(schema: ZodType<Value>, template?: TemplateKind): Key<Value> {
  return key(schema, schema.description ?? "", template);
}

export const http = defineSource({
  type: "http",
  description:
    "What a `GET` answers. Give either a `url` on an [allowed host](#allowed-hosts), or a [connection](connections.md) for a service that needs a login.",
  keys: () => ({
    url: asKey(url, "url"),
    connection: asKey(connection),
    path: asKey(path, "url"),
    parse: asKey(parse),
    pages: asKey(pages),
    timeout: asKey(timeout),
  }),
  value: anyJson,
  typeOf({ parse, pages }) {
    if (parse === "feed") return listOf(FEED_ITEM);
    if (parse === "text") return STRING;
    return pages ? listOf(DYN) : DYN;
  },
  check: (source, { yaml }, at) => checkRequest(source, yaml, at),
  reads: () => null,
  fetch: (request, { get }) => get(request),
});
