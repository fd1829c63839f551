import { anyJson } from "../../language/definitions/schema.ts";
import { DYN, listOf, STRING } from "../../language/expressions/types.ts";
import { defineSource } from "../descriptor.ts";
import { FEED_ITEM } from "../http/feed-item.ts";
import { checkRequest, requestKeys } from "../http/request.ts";
import { key } from "../keys.ts";

const { url, connection, path, parse, pages, timeout } = requestKeys;

export const http = defineSource({
  type: "http",
  description: "What a `GET` answers. Give either `url`, which is sent no token or cookie, or `connection`.",
  keys: () => ({
    url: key(url, "On an [allowed host](#allowed-hosts), with no login. Values from `{{ }}` are URL-encoded", "url"),
    connection: key(connection, "The name of one of the operator's [connections](connections.md)"),
    path: key(path, "What follows the connection's URL, with any query. Values from `{{ }}` are URL-encoded", "url"),
    parse: key(parse, "`json` (the default), `yaml`, `text` or [`feed`](connections.md#feeds)"),
    pages: key(pages, "`link` follows the `Link` header [to the last page](connections.md#pages), and gives one list"),
    timeout: key(timeout, "For a whole reply, with its redirects. At most 60s"),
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
