/** RSS, Atom and JSON Feed as one kind of list. The parser expands no entity that a feed declares, and fetches nothing. */
import type { AnyFeed, AtomFeed } from "feedsmith";
import { UserError } from "../../common/errors.ts";
import { digest, isLargeInt, readJson } from "../../common/json.ts";
import { lazily } from "../../common/memoize.ts";
import { formatTimestamp, parseTimestamp } from "../../language/events/values.ts";
import { lazy } from "../../language/lazy.ts";
import type { FeedItem } from "./feed-item.ts";

const feedsmith = lazy<typeof import("feedsmith")>("feedsmith");
const htmlToText = lazy<typeof import("html-to-text")>("html-to-text");

/** Of an entry's HTML only this much is read. A feed may hold whole articles. */
const MAX_HTML_LENGTH = 50_000;

/** An entry as its format gives it. Of the dates, the first that can be read counts. */
interface Entry {
  id?: string;
  title?: string;
  link?: string;
  /** The values of `xml:base` around the link, outermost first. */
  bases?: (string | undefined)[];
  dates: (string | undefined)[];
  summary?: string;
}

/** In the feed's own order. Relative links start from `address`. */
export function parseFeed(text: string, address?: URL): FeedItem[] {
  return readEntries(text).map(({ id, title = "", link, bases = [], dates, summary = "" }) => {
    const item = {
      title: title.replace(/\s+/g, " ").trim(),
      url: link ? absolute(link, [address?.href, ...bases]) : "",
      published_at: dates.map(readDate).find(Boolean) ?? null,
      summary: summary.replace(/\r\n?/g, "\n").trim(),
    };
    // Entries may share a link, as on a status page, so one without an id is also known by its title.
    const known = link || item.title ? [link, item.title] : [item.summary];
    return { id: id ?? digest([...known, item.published_at]), ...item };
  });
}

function readEntries(text: string): Entry[] {
  // The parser's own detection would take an Atom feed that quotes `<rss>` for RSS.
  const [, root = ""] = /^\s*\{|<(?:\w+:)?(rss|feed|rdf|html)[\s>]/i.exec(text) ?? [];
  const format = root.toLowerCase();
  if (format === "html") throw new UserError("the reply is a web page, and not a feed");
  // The parser would give the entries up to where the text breaks off.
  if (root && !new RegExp(`</(\\w+:)?${root}\\s*>`, "i").test(text)) throw new UserError("the feed is cut short");
  const { parseRssFeed, parseAtomFeed, parseRdfFeed, parseJsonFeed, ParseError } = feedsmith();
  try {
    if (format === "rss") return entriesOf({ format, feed: parseRssFeed(text) });
    if (format === "rdf") return entriesOf({ format, feed: parseRdfFeed(text) });
    if (format === "feed") return entriesOf({ format: "atom", feed: parseAtomFeed(text) });
    return entriesOf({ format: "json", feed: parseJsonFeed(withDigitsKept(text)) });
  } catch (error) {
    // The parser also refuses a feed in which there is nothing at all.
    if (error instanceof ParseError && !/<(\w+:)?(item|entry)[\s>]/i.test(text)) return [];
    throw new UserError("the reply is not a valid RSS, Atom or JSON feed");
  }
}

/** An id may be written as a number that is too large for JavaScript. */
function withDigitsKept(json: string): unknown {
  return JSON.parse(JSON.stringify(readJson(json)), (_key, value) => (isLargeInt(value) ? value.$int : value));
}

function entriesOf({ format, feed }: AnyFeed): Entry[] {
  switch (format) {
    case "atom":
      return (feed.entries ?? []).map(({ id, title, links, published, updated, summary, content, xml }) => ({
        id,
        title: atomText(title),
        link: links?.find(({ rel = "alternate" }) => rel === "alternate")?.href,
        bases: [feed.xml?.base, xml?.base],
        dates: [published, updated],
        summary: atomText(summary) ?? atomText(content),
      }));
    case "rss":
      return (feed.items ?? []).map(({ guid, title, link, pubDate, dc, atom, description, content, xml }) => ({
        id: guid?.value,
        title: untypedText(title),
        link: link ?? (guid?.isPermaLink !== false && /^https?:/i.test(guid?.value ?? "") ? guid?.value : undefined),
        bases: [feed.xml?.base, xml?.base],
        dates: [pubDate, dc?.dates?.[0], atom?.published, atom?.updated],
        summary: untypedText(description) ?? plain(content?.encoded),
      }));
    case "rdf":
      return (feed.items ?? []).map(({ rdf, title, link, dc, description, content }) => ({
        id: rdf?.about,
        title: untypedText(title),
        link,
        dates: [dc?.dates?.[0]],
        summary: untypedText(description) ?? plain(content?.encoded),
      }));
    case "json":
      return (feed.items ?? []).map((item) => ({
        id: item.id,
        title: item.title,
        link: item.url ?? item.external_url,
        dates: [item.date_published, item.date_modified],
        summary: item.summary ?? item.content_text ?? plain(item.content_html),
      }));
  }
}

function atomText(text: AtomFeed.Content | undefined): string | undefined {
  if (!text?.type) return untypedText(text?.value);
  return text.type.includes("html") ? plain(text.value) : text.value;
}

/**
 * RSS does not say whether a text is HTML, and Atom feeds such as Gitea's leave that out. "Support Vec<T>" is not, and
 * has neither a closing tag nor an entity.
 */
function untypedText(text: string | undefined): string | undefined {
  return /<\/\w+>|<(br|p|img|hr)[\s/>]|&#?\w+;/i.test(text ?? "") ? plain(text) : text;
}

const converter = lazily(() =>
  htmlToText().compile({
    wordwrap: false,
    limits: { maxDepth: 100 },
    selectors: [
      { selector: "a", options: { ignoreHref: true } },
      { selector: "img", format: "skip" },
      { selector: "ul", options: { itemPrefix: "- " } },
      ...["h1", "h2", "h3", "h4", "h5", "h6", "tr"].map((selector) => ({ selector, format: "paragraph" })),
    ],
  }),
);

function plain(html: string | undefined): string | undefined {
  return html && converter()(html.slice(0, MAX_HTML_LENGTH));
}

/** Empty unless it is a web address, so that no `javascript:` link gets into an issue. */
function absolute(link: string, bases: (string | undefined)[]): string {
  let url: URL | undefined;
  for (const part of [...bases, link]) if (part && URL.canParse(part, url?.href)) url = new URL(part, url);
  return url && URL.canParse(link, url.href) && /^https?:$/.test(url.protocol) ? url.href : "";
}

/** JavaScript knows only the American zones of RFC 822. */
const ZONES: Record<string, string> = {
  BST: "+0100",
  CET: "+0100",
  CEST: "+0200",
  EET: "+0200",
  EEST: "+0300",
  JST: "+0900",
};

/** RFC 3339 or RFC 822. A time without a zone is in UTC. 01/02/2027 could be either of two days, and gives null. */
function readDate(text = ""): string | null {
  if (text.length > 100) return null;
  if (/^\d{4}-\d\d-\d\d/.test(text)) {
    const time = parseTimestamp(text) ?? parseTimestamp(`${text}Z`) ?? parseTimestamp(`${text}T00:00Z`);
    return time && formatTimestamp(time);
  }
  if (!/\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*\d\d/i.test(text)) return null;
  const hasZone = /\d:\d\d.*([+-]\d|[a-z]t|z)/i.test(text);
  const time = new Date(hasZone ? text.replace(/[A-Z]+$/, (zone) => ZONES[zone] ?? zone) : `${text} GMT`);
  return time.getUTCFullYear() <= 9999 ? formatTimestamp(time) : null;
}
