/** The bytes of a reply as a value. */
import type { Json } from "../../common/json.ts";
import { lazy } from "../../language/lazy.ts";
import { parseData } from "../parse.ts";
import { parseFeed } from "./feed.ts";
import type { HttpRequest } from "./request.ts";

/** With the tables of the East Asian encodings. */
const encodings = lazy<typeof import("@exodus/bytes/encoding.js")>("@exodus/bytes/encoding.js");

type Format = NonNullable<HttpRequest["parse"]>;

export const ACCEPT: Record<Format, string> = {
  json: "application/json",
  yaml: "application/yaml, */*;q=0.5",
  text: "text/plain, */*;q=0.5",
  // Gitea answers an Atom address with another feed when the header also names RSS.
  feed: "*/*",
};

/** `url` is what relative links start from. */
export function parseReply(reply: { body: Buffer | null; headers?: Headers; url?: URL }, format: Format): Json {
  const { legacyHookDecode } = encodings();
  const body = reply.body ?? Buffer.alloc(0);
  // JSON and YAML are Unicode, whatever a server says.
  if (format === "json" || format === "yaml") return parseData(legacyHookDecode(body), format, "the reply");
  const text = legacyHookDecode(body, encodingOf(body, reply.headers));
  return format === "text" ? text.replace(/\r\n?/g, "\n") : parseFeed(text, reply.url);
}

/** In the order of RFC 7303, in which a byte order mark comes before all of these. */
function encodingOf(body: Buffer, headers?: Headers): string {
  const { normalizeEncoding } = encodings();
  const [, charset = ""] = /;\s*charset="?([\w.:-]+)/i.exec(headers?.get("content-type") ?? "") ?? [];
  const [, declared = ""] = /^\s*<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)/i.exec(body.toString("latin1", 0, 200)) ?? [];
  // A declaration that can be read as ASCII is not in UTF-16.
  return normalizeEncoding(charset) ?? normalizeEncoding(declared.replace(/^utf-16.*/i, "")) ?? "utf-8";
}
