/** What happened to an issue or a pull request, from its timeline. */
import * as z from "zod";
import { SECOND } from "../../../language/duration.ts";
import { collect } from "../../forges/dialect.ts";
import { repoPath } from "../../http/url.ts";
import type { FeedEntry } from "./feed.ts";
import { account, type Reader, type Rebuilt, type Repository, time } from "./reader.ts";

const label = z.looseObject({ id: z.number(), name: z.string() });
const changedIssue = z.looseObject({
  id: z.number(),
  number: z.number(),
  title: z.string(),
  user: account.nullable(),
  labels: z.array(label).nullable(),
  assignees: z.array(account).nullable(),
  created_at: time,
  pull_request: z.looseObject({}).nullish(),
  repository: z.looseObject({ full_name: z.string() }),
});
export type ChangedIssue = z.infer<typeof changedIssue>;

const timelineEntry = z.looseObject({
  id: z.number(),
  type: z.string(),
  user: account.nullable(),
  body: z.string(),
  created_at: time,
  label: label.nullish(),
  assignee: account.nullish(),
  removed_assignee: z.boolean().default(false),
  old_title: z.string().default(""),
});
type Entry = z.infer<typeof timelineEntry>;
const pullRequest = z.looseObject({ head: z.looseObject({ ref: z.string(), label: z.string() }) });

/** The owner's issues and pull requests to which anything was done since then. Without a search term no index is used. */
export async function changedIssues(reader: Reader, owner: string, from: number): Promise<ChangedIssue[]> {
  const query = { owner, state: "all", since: new Date(from).toISOString() };
  const issues = await collect(reader.list(changedIssue, "/repos/issues/search", query));
  return [...new Map(issues.map((issue) => [issue.id, issue])).values()].sort((a, b) => a.id - b.id);
}

/** Comments on lines of code are taken out of each page after it is cut, so a review can leave whole pages empty. */
const EMPTY_PAGES_OF_A_PULL_REQUEST = 3;

/** The total that it gives is that of one page, so the usual pager would stop after the first. */
async function readTimeline(reader: Reader, path: string, from: number, isPull: boolean): Promise<Entry[]> {
  const entries = new Map<number, Entry>();
  const since = new Date(from).toISOString();
  for (let page = 1, empty = 0; empty < (isPull ? EMPTY_PAGES_OF_A_PULL_REQUEST : 1); page++) {
    const before = entries.size;
    const found = await reader.find(z.array(timelineEntry).nullable(), `${path}/timeline`, { since, page, limit: 50 });
    for (const entry of found ?? []) entries.set(entry.id, entry);
    empty = entries.size > before ? 0 : empty + 1;
  }
  // `since` also gives older comments that were edited.
  return [...entries.values()].filter((entry) => timeOf(entry) >= from).sort((a, b) => a.id - b.id);
}

function timeOf({ created_at }: { created_at: string }): number {
  return Date.parse(created_at);
}

/** The fields whose earlier values the timeline has. */
type State = Pick<ChangedIssue, "title" | "labels" | "assignees">;

function stateBefore(state: State, { type, body, label, assignee, removed_assignee, old_title }: Entry): State {
  const undo = <Item extends { id: number }>(items: Item[] | null, item: Item, added: boolean): Item[] => [
    ...(items ?? []).filter(({ id }) => id !== item.id),
    ...(added ? [] : [item]),
  ];
  if (type === "label" && label) return { ...state, labels: undo(state.labels, label, body === "1") };
  if (type === "assignees" && assignee) {
    return { ...state, assignees: undo(state.assignees, assignee, !removed_assignee) };
  }
  return type === "change_title" ? { ...state, title: old_title } : state;
}

/** One request can write several entries, whose times are rounded to seconds. */
function isOneRequest(first: Pick<Entry, "user" | "created_at">, second: Entry): boolean {
  return first.user?.id === second.user?.id && timeOf(second) - timeOf(first) <= SECOND;
}

const ACTIONS: Record<string, string> = { close: "closed", merge_pull: "closed", reopen: "reopened" };

/** `feed` is the repository's, and only puts these in order among what else happened in the same second. */
export async function fromTimeline(
  reader: Reader,
  issue: ChangedIssue,
  { repository, feed, from }: { repository: Repository; feed: FeedEntry[]; from: number },
): Promise<Rebuilt[]> {
  const { number, title, labels, assignees } = issue;
  const isPull = Boolean(issue.pull_request);
  const entries = await readTimeline(reader, `${repoPath(repository.full_name)}/issues/${number}`, from, isPull);
  // The state before each entry, and at the end.
  const states: State[] = [{ title, labels, assignees }];
  for (const entry of entries.toReversed()) states.unshift(stateBefore(states[0] as State, entry));
  const isNew = timeOf(issue) >= from;
  const pull =
    isPull && (isNew || entries.some(({ type }) => type in ACTIONS))
      ? await readPull(reader, repository, number)
      : null;

  const own = feed.filter(({ content }) => content.startsWith(`${number}|`));
  const rebuilt: Rebuilt[] = [];
  function add(entry: Pick<Entry, "user" | "created_at">, twin: FeedEntry | undefined, fields: Fields): void {
    const { payload, ...rest } = fields;
    const rank = twin?.id ?? rebuilt.at(-1)?.rank ?? 0;
    rebuilt.push({ at: timeOf(entry), rank, ...rest, payload: { ...payload, repository, sender: entry.user } });
  }
  function change(action: string, state: object, merged = false): Fields {
    if (!isPull) return { event: "issues", payload: { action, number, issue: { ...issue, ...state } } };
    return { event: "pull_request", payload: { action, number, pull_request: { ...pull, ...state, merged } } };
  }

  if (isNew) {
    const given = entries.findIndex(
      (entry) => !["label", "assignees"].includes(entry.type) || !isOneRequest(issue, entry),
    );
    const state = { ...states.at(given), state: "open", closed_at: null, updated_at: issue.created_at };
    add(
      issue,
      own.find(({ op_type }) => op_type.startsWith("create_")),
      change("opened", state),
    );
  }
  let includes: object[] = [];
  for (const [index, entry] of entries.entries()) {
    const { type, created_at } = entry;
    const state = { ...states[index + 1], updated_at: created_at };
    const twin = own.find(({ comment_id, op_type }) =>
      type === "merge_pull" ? op_type.includes("merge") : comment_id === entry.id,
    );
    const action = ACTIONS[type];
    if (action) {
      const status =
        action === "closed" ? { state: "closed", closed_at: created_at } : { state: "open", closed_at: null };
      add(entry, twin, change(action, { ...state, ...status }, type === "merge_pull"));
    } else if (type === "comment") {
      const payload = { action: "created", issue: { ...issue, ...state }, comment: entry, is_pull: isPull };
      add(entry, twin, { event: "issue_comment", subscription: isPull ? "pull_request_comment" : undefined, payload });
    } else if (type === "label" && !isPull) {
      const labelled = change("label_updated", state);
      const next = entries[index + 1];
      if (next?.type === "label" && isOneRequest(entry, next)) {
        includes.push({ ...labelled.payload, repository });
      } else {
        add(entry, twin, { ...labelled, subscription: "issue_label", includes });
        includes = [];
      }
    }
  }
  return isPull && !pull ? rebuilt.filter(({ event }) => event !== "pull_request") : rebuilt;
}

type Fields = Pick<Rebuilt, "event" | "subscription" | "includes"> & { payload: object };

async function readPull(reader: Reader, { full_name }: Repository, number: number): Promise<object | null> {
  const pull = await reader.find(pullRequest, `${repoPath(full_name)}/pulls/${number}`);
  // Once its branch is deleted, `ref` is the pull request's own, and only `label` has the branch's name.
  return pull?.head.ref.startsWith("refs/pull/") ? { ...pull, head: { ...pull.head, ref: pull.head.label } } : pull;
}
