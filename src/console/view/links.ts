/** Addresses. The console's own are relative to the page's `<base>`, which is the path of PUBLIC_URL. */
import { type Content, html } from "./html.ts";

export type Fields = Record<string, string | undefined>;

export function withQuery(path: string, fields: Fields): string {
  const given = Object.entries(fields).filter((field): field is [string, string] => Boolean(field[1]));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

/** Slashes stay as they are, since some proxies refuse encoded ones. */
export function pathOf(list: "definitions" | "runs" | "approvals" | "start", id: string): string {
  return `${list}/${encodeURIComponent(id).replaceAll("%2F", "/")}`;
}

export function link(path: string, label: Content): Content {
  return html`<a href="${path}">${label}</a>`;
}

export function definitionLink(id: string): Content {
  return link(pathOf("definitions", id), id);
}

export function runLink(id: string, label: Content = id): Content {
  return link(pathOf("runs", id), label);
}

/** A sender chooses its events' ids, so they may hold anything, and go in the query. */
export function eventLink(id: string, label: Content = id): Content {
  return link(withQuery("explain", { q: id }), label);
}

export function isWebAddress(url: string): boolean {
  return /^https?:\/\/\S+$/i.test(url);
}

/** For an address that a tracker or an event gave. Anything but http(s) leaves the label as plain text. */
export function outsideLink(url: string | null | undefined, label: Content = url): Content {
  return url && isWebAddress(url) ? html`<a class="outside" href="${url}" rel="noreferrer">${label}</a>` : label;
}
