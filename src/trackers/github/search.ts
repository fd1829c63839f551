/** GitHub's search for issues, which gives at most 1,000 results for a query and takes 30 requests a minute. */

import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import type { IssueQuery } from "../forge.ts";
import { type IssueReply, issueReply } from "../forges/replies.ts";
import type { Api, ApiRequest } from "../http/api.ts";
import { component } from "../http/url.ts";
import { refusal } from "../refusals.ts";
import { type Call, TrackerError } from "../sink.ts";
import { type GitHubApi, isOrganisation } from "./api.ts";

const PAGE_SIZE = 100;
const MAX_PAGES = 10;
/** The search's own rate limit is counted by the minute. */
const LONGEST_PAUSE_MS = 65_000;
const LOGIN = /^[\w-]+$/;

const resultsReply = z.object({ total_count: z.number(), incomplete_results: z.boolean(), items: z.array(issueReply) });

export async function* searchIssues(
  github: GitHubApi,
  owner: string,
  query: IssueQuery,
  call: Call,
): AsyncGenerator<IssueReply> {
  if (!LOGIN.test(owner)) throw refusal(`${JSON.stringify(owner)} is not the name of an organisation or a user.`);
  const place = `${(await isOrganisation(github, owner, call)) ? "org" : "user"}:${owner}`;
  const api = github.app?.installedAt(`/users/${component(owner)}`) ?? github;
  // With some tokens, one query cannot ask for both kinds.
  const kinds = { issues: ["issue"], pull_requests: ["pr"], both: ["issue", "pr"] }[query.kind ?? "issues"];
  for (const kind of kinds) yield* allResults(api, [place, `is:${kind}`, ...qualifiers(query)].join(" "), call);
}

/** What cannot be quoted is left out, so that no name can widen the search. */
function qualifiers({ state, labels, without_labels = [], author, assignee, updated_before }: IssueQuery): string[] {
  const quoted = (names: string[]): string[] =>
    names.filter((name) => !/["\\\p{Cc}]/u.test(name)).map((name) => `"${name}"`);
  return [
    "archived:false",
    state !== "all" && `is:${state}`,
    ...quoted(labels).map((name) => `label:${name}`),
    ...quoted(without_labels).map((name) => `-label:${name}`),
    author && LOGIN.test(author) && `author:${author}`,
    assignee && LOGIN.test(assignee) && `assignee:${assignee}`,
    updated_before && `updated:<=${updated_before.toISOString().replace(/\.\d+/, "")}`,
  ].filter((part) => typeof part === "string");
}

/**
 * Each request asks for what is no newer than the last result so far. That gets past the first 1,000, and loses nothing
 * when an issue leaves the results meanwhile. Page numbers are used only among issues that were made in one second.
 */
async function* allResults(api: Api, terms: string, { signal }: Call): AsyncGenerator<IssueReply> {
  let until: string | undefined;
  for (let page = 1; page <= MAX_PAGES; ) {
    const q = until ? `${terms} created:<=${until}` : terms;
    const query = { q, sort: "created", order: "desc", per_page: PAGE_SIZE, page };
    const { items, total_count, incomplete_results } = await readInTurn(api, { path: "/search/issues", query, signal });
    if (incomplete_results)
      throw new TrackerError("unavailable", "GitHub's search ran out of time, and left some out.");
    yield* items;
    const last = items.at(-1)?.created_at;
    if (!last || page * PAGE_SIZE >= total_count) return;
    [until, page] = !until || Date.parse(last) < Date.parse(until) ? [last, 1] : [until, page + 1];
  }
  throw refusal(`More than 1,000 issues were made at ${until}, and GitHub's search gives no more. Narrow the query.`);
}

/** A long list outlasts the minute's requests. If it failed then, it would begin anew each time and never end. */
async function readInTurn(api: Api, request: ApiRequest): Promise<z.infer<typeof resultsReply>> {
  try {
    return await api.read(resultsReply, request);
  } catch (error) {
    const pause =
      error instanceof TrackerError && error.rateLimit === "ends" ? Number(error.retryAt) - Date.now() : Infinity;
    if (pause > LONGEST_PAUSE_MS) throw error;
    await sleep(pause, null, { signal: request.signal }).catch(() => Promise.reject(error));
    return readInTurn(api, request);
  }
}
