/** Reads the timeline of an issue or a pull request, and works out from it how that stood at each entry. */
import * as z from "zod";
import { SECOND } from "../../../common/duration.ts";
import { collect } from "../../forges/dialect.ts";
import { account, type Reader, time } from "./reader.ts";

const label = z.looseObject({ id: z.number(), name: z.string() });
const milestone = z.looseObject({ title: z.string() });
export const changedIssue = z.looseObject({
  id: z.number(),
  number: z.number(),
  title: z.string(),
  state: z.string(),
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
  assignee_team: z.looseObject({ name: z.string() }).nullish(),
  old_milestone: milestone.nullish(),
  milestone: milestone.nullish(),
  old_title: z.string().default(""),
  new_title: z.string().default(""),
  old_ref: z.string().default(""),
  review_id: z.number().default(0),
});
export type Entry = z.infer<typeof timelineEntry>;

/** The owner's issues and pull requests to which anything was done since then. Without a search term no index is used. */
export async function changedIssues(reader: Reader, owner: string, from: number): Promise<ChangedIssue[]> {
  const query = { owner, state: "all", since: new Date(from).toISOString() };
  const issues = await collect(reader.list(changedIssue, "/repos/issues/search", query));
  return [...new Map(issues.map((issue) => [issue.id, issue])).values()].sort((a, b) => a.id - b.id);
}

/** Comments on lines of code are taken out of each page after it is cut, so a review can leave whole pages empty. */
const EMPTY_PAGES_OF_A_PULL_REQUEST = 3;

/** The total that it gives is that of one page, so the usual pager would stop after the first. */
export async function readTimeline(reader: Reader, path: string, from: number, isPull: boolean): Promise<Entry[]> {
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

export function timeOf({ created_at }: { created_at: string }): number {
  return Date.parse(created_at);
}

/** The fields whose earlier values the timeline has. */
export type State = Pick<ChangedIssue, "title" | "state" | "labels" | "assignees">;

/** The state on one side of an entry, given that on the other. */
function across(state: State, entry: Entry, side: "before" | "after"): State {
  const { type, label, assignee } = entry;
  const isAfter = side === "after";
  const toggled = <Item extends { id: number }>(items: Item[] | null, item: Item, adds: boolean): Item[] => {
    const others = (items ?? []).filter(({ id }) => id !== item.id);
    // Gitea takes assignees off from the front of its list.
    return adds !== isAfter ? others : isAfter ? [...others, item] : [item, ...others];
  };
  if (type === "label" && label) {
    const labels = toggled(state.labels, label, entry.body === "1");
    return { ...state, labels: labels.sort((a, b) => (a.name < b.name ? -1 : 1)) };
  }
  if (type === "assignees" && assignee)
    return { ...state, assignees: toggled(state.assignees, assignee, !entry.removed_assignee) };
  if (type === "change_title") return { ...state, title: isAfter ? entry.new_title : entry.old_title };
  if (!["close", "merge_pull", "reopen"].includes(type)) return state;
  return { ...state, state: (type === "reopen") === isAfter ? "open" : "closed" };
}

/** One request can write several entries, whose times are rounded to seconds. */
function isOneRequest(first: Pick<Entry, "user" | "created_at">, second: Entry): boolean {
  return first.user?.id === second.user?.id && timeOf(second) - timeOf(first) <= SECOND;
}

/** What an issue can be opened with, and one request can change several of. */
const LISTS = ["label", "assignees", "milestone"];

/** The entries in runs that seem to be one request each. For a new issue, the first is what it was opened with. */
function requestsOf(issue: ChangedIssue, entries: Entry[], isNew: boolean): Entry[][] {
  const itemOf = ({ type, label, assignee }: Entry): string => `${type} ${(label ?? assignee)?.id}`;
  const requests: Entry[][] = [[]];
  let items = new Set<string>();
  for (const entry of entries) {
    const request = requests.at(-1) as Entry[];
    const last = request.at(-1);
    const continues =
      isNew && requests.length === 1
        ? isOneRequest(issue, entry)
        : last?.type === entry.type && isOneRequest(last, entry);
    if (continues && LISTS.includes(entry.type) && !items.has(itemOf(entry))) request.push(entry);
    else {
      requests.push([entry]);
      items = new Set();
    }
    items.add(itemOf(entry));
  }
  return requests;
}

/**
 * How the issue stood when it was opened, and after the request that wrote each entry. The way leads back to the start
 * and forward again, because the timeline may have entries that are newer than `issue`.
 */
export function statesOf(issue: ChangedIssue, entries: Entry[], isNew: boolean): { opened: State; after: State[] } {
  const now = { title: issue.title, state: issue.state, labels: issue.labels, assignees: issue.assignees };
  let state: State = entries.reduceRight((later, entry) => across(later, entry, "before"), now);
  const requests = requestsOf(issue, entries, isNew);
  const states = requests.map((request) => {
    state = request.reduce((earlier, entry) => across(earlier, entry, "after"), state);
    return state;
  });
  const after = requests.flatMap((request, index) => request.map(() => states[index] as State));
  return { opened: states[0] as State, after };
}
