/** Reads the address of an issue or a pull request as people copy it, and tells what is about that issue. */

import type { KnownTrackers } from "../../trackers/kind.ts";
import { isRepository, KINDS, kindOf } from "../../trackers/registry.ts";

/** All its texts are in lower case. */
interface ParsedAddress {
  /** What its repository can be called. The forge may be served below a path, and an owner's name may have slashes. */
  repos: string[];
  number: number;
  /** The repository's page, without the scheme. Null for the short form, `acme/app#7`. */
  home: string | null;
  /** What the short form names, as in `work:acme/app#7`. */
  tracker: string | null;
  /** Whether it is a pull request on a forge where an issue can have the same number. */
  isPullApart: boolean;
}

export interface IssueAddress extends Pick<ParsedAddress, "repos" | "number"> {
  /** Of something that has one of these repositories and this number: whether it is that very issue. */
  matches(mention: Mention): boolean;
}

/** What an event, a delivery or a step says of its issue, besides the number. */
interface Mention {
  tracker: string | null;
  repo: string;
  /** The issue's URL. */
  page: unknown;
  /** For one without a page. */
  isPull?: boolean;
}

const MAX_ADDRESS = 4000;
const MAX_FOLDERS = 30;
const OWN_PAGES = KINDS.flatMap(({ forge }) => forge?.pages ?? []);
const PULLS_APART = KINDS.flatMap(({ forge }) => (forge?.numbersPullsApart ? (forge.pages?.pulls ?? []) : []));
const PARTS = [...OWN_PAGES.flatMap(({ issues, pulls }) => [...issues, pulls]), "/issues/", "/pull/", "/pulls/"];
/** What follows the number is a tab such as `/files`, or a format such as `.diff`. */
const PATH = new RegExp(`^((?:/[^/]+){2,${MAX_FOLDERS}}?)(${PARTS.join("|")})(\\d{1,15})(?:[/.]|$)`);
const SHORT = /^(?:([a-z][\w-]*):)?([\w./-]+)([#!])(\d{1,15})$/;

export function issueAddressOf(given: string, trackers: KnownTrackers): IssueAddress | null {
  if (given.length > MAX_ADDRESS) return null;
  const text = given.toLowerCase();
  const address = fromUrl(text) ?? fromShortForm(text);
  return address && { repos: address.repos, number: address.number, matches: matcherOf(address, trackers) };
}

function urlOf(text: string): URL | null {
  return URL.parse(/^https?:\/\//.test(text) ? text : `https://${text}`);
}

function homeOf({ host }: URL, path: string): string {
  return host.replace(/^www\./, "") + path.replace(/\/$/, "");
}

function fromUrl(text: string): ParsedAddress | null {
  const url = urlOf(text);
  const [, path, part = "", number] = PATH.exec(url?.pathname.replace(/\/{2,}/g, "/") ?? "") ?? [];
  if (!url || !path) return null;
  const folders = path.slice(1).split("/");
  const repos = folders.slice(0, -1).map((_, start) => folders.slice(start).join("/"));
  const isPullApart = PULLS_APART.includes(part);
  return { repos, number: Number(number), home: homeOf(url, path), tracker: null, isPullApart };
}

function fromShortForm(text: string): ParsedAddress | null {
  const [, tracker = null, repo, sign, number] = SHORT.exec(text) ?? [];
  if (!repo || !isRepository(repo)) return null;
  return { repos: [repo], number: Number(number), home: null, tracker, isPullApart: sign === "!" };
}

/** Two trackers can have the same names. So a mention's page has to agree, or else the URL that its tracker is set up with. */
function matcherOf(address: ParsedAddress, trackers: KnownTrackers): (mention: Mention) => boolean {
  const homes = (trackers ?? []).flatMap(({ name, kind, values }) => {
    const url = urlOf(kind.forge?.gitUrl(values?.url)?.toLowerCase() ?? "");
    const base = url && `${homeOf(url, url.pathname)}/`;
    return base && address.home?.startsWith(base) ? [{ name, repo: address.home.slice(base.length) }] : [];
  });
  return ({ tracker, repo, page, isPull = false }) => {
    const own = typeof page === "string" && page.length <= MAX_ADDRESS ? fromUrl(page.toLowerCase()) : null;
    const forge = kindOf(tracker, trackers)?.forge;
    const isPullApart = own?.isPullApart ?? (isPull && forge?.numbersPullsApart === true);
    if (isPullApart !== address.isPullApart) return false;
    if (address.home === null) return address.tracker === null || address.tracker === tracker;
    if (own?.home === address.home) return true;
    if (homes.some((home) => home.name === tracker && home.repo === repo.toLowerCase())) return true;
    // Nothing speaks against it: it has no page, as after pruning, and no other tracker has this address.
    return !own && (tracker === null || (forge !== undefined && homes.length === 0));
  };
}
