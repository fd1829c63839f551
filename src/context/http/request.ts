/** What an `http` source and a poll both say: where to fetch from, and how to read the reply. */
import { unescape as percentDecode } from "node:querystring";
import * as z from "zod";
import type { JsonObject } from "../../common/json.ts";
import { duration, optional, text } from "../../language/definitions/schema.ts";
import type { Path, Yaml } from "../../language/files/yaml.ts";

export const requestKeys = {
  url: optional(text.regex(/^(https?:\/\/|\{\{)/i, "must start with https:// or http://")).describe(
    "The address to fetch.",
  ),
  connection: optional(text.regex(/^[\w-]+$/, "write the NAME of CONNECTION_<NAME>_URL")).describe(
    "In place of `url`, one of the operator's connections.",
  ),
  path: optional(text).describe("What follows the connection's URL."),
  parse: optional(z.enum(["json", "yaml", "text", "feed"])).describe(
    "How the reply is read: as `json`, which is the default, `yaml`, `text` or a `feed`.",
  ),
  pages: optional(z.enum(["link"])).describe("With `link`, it follows each reply's `Link` header and joins all pages."),
  timeout: duration("1ms", "60s").prefault("10s").describe("For one reply. At most `60s`."),
};

export type HttpRequest = { [Name in keyof typeof requestKeys]: z.output<(typeof requestKeys)[Name]> };

/** Reports the mistakes that no single key shows. */
export function checkRequest({ url, connection, path, parse, pages }: HttpRequest, yaml: Yaml, at: Path): void {
  if (!url && !connection) yaml.report(at, '"url" is required, or else "connection" with "path"');
  if (url && connection) yaml.report([...at, "url"], 'a connection has its own address; write "path" for the rest');
  if (url && path && !connection) yaml.report([...at, "path"], '"path" goes with "connection"; add it to "url"');
  if (url && !url.includes("{{")) {
    if (!URL.canParse(url)) yaml.report([...at, "url"], "this is no valid address");
    else if (new URL(url).username) yaml.report([...at, "url"], "a login here is never sent; use a connection");
  }
  if (pages && parse === "text") yaml.report([...at, "pages"], "pages of text cannot be joined; remove this key");
  const mistake = path && whyNotPath(path.replace(/\{\{.*?\}\}/gs, "x"));
  if (mistake) yaml.report([...at, "path"], `the path ${mistake}`);
}

/** Why a path might lead out of its connection's URL, or null. */
export function whyNotPath(path: string): string | null {
  if (/^(\/\/|[a-z][a-z\d+.-]*:\/)/i.test(path)) return "names a host; write only what follows the connection's URL";
  return mayClimb(path.replace(/[?#].*/s, ""))
    ? "has .., a backslash or a control character, and could leave the connection's URL"
    : null;
}

/** Proxies and servers decode a path, some more than once, and some take `\` for `/` or drop what follows a `;`. */
export function mayClimb(pathname: string): boolean {
  const decoded = percentDecode(percentDecode(percentDecode(pathname)));
  return /[\\\p{Cc}]|(^|\/)\.\.\s*($|[/;?#])/u.test(decoded);
}

/** The connection that a context source names. The policy judges it, and what it answers counts as private. */
export function connectionOf({ connection }: JsonObject): string | null {
  return typeof connection === "string" ? connection : null;
}

/** How messages and the guard on private text name a connection. */
export function connectionTitle(name: string): string {
  return `the connection ${name.toLowerCase()}`;
}
