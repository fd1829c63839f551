/** The deliveries that the entries of an issue's or a pull request's timeline stand for. */
import * as z from "zod";
import { MINUTE, SECOND } from "../../../common/duration.ts";
import { repoPath } from "../../http/url.ts";
import type { FeedEntry } from "./feed.ts";
import type { ListedRepository, Reader, Rebuilt } from "./reader.ts";
import { type ChangedIssue, type Entry, readTimeline, type State, statesOf, timeOf } from "./timeline.ts";

/** Entries from before the wanted time are read too, since what one means can depend on those before it. */
const LEAD_MS = MINUTE;
/** The commits that a pull request is opened with are noted at most this long after it. */
const FIRST_PUSH_MS = 30 * SECOND;

type Delivery = Pick<Rebuilt, "event" | "subscription"> & { payload: object };

/** What the functions below know about the issue, beside one entry. */
interface Subject {
  isPull: boolean;
  /** A delivery about the issue as it was after the entry, with `more` in the payload and `fields` in the issue. */
  delivery(action: string, more?: object, fields?: object): Delivery;
}

/** `feed` is the repository's, and only puts these in order among what else happened in the same second. */
export async function fromTimeline(
  reader: Reader,
  issue: ChangedIssue,
  { repository, feed, from }: { repository: ListedRepository; feed: FeedEntry[]; from: number },
): Promise<Rebuilt[]> {
  const { number } = issue;
  const isPull = Boolean(issue.pull_request);
  const path = repoPath(repository.full_name);
  const [entries, pull] = await Promise.all([
    readTimeline(reader, `${path}/issues/${number}`, from - LEAD_MS, isPull),
    isPull ? readPull(reader, `${path}/pulls/${number}`) : null,
  ]);
  const isNew = timeOf(issue) >= from - LEAD_MS;
  const { opened, after } = statesOf(issue, entries, isNew);

  function subjectAt({ title, ...state }: State, updated_at: string): Subject {
    // The mappings then tell a draft by its title.
    const then = { ...state, title, updated_at, ...(title !== issue.title && { draft: null }) };
    const delivery: Subject["delivery"] = (action, more, fields) => {
      const about = isPull
        ? { pull_request: { ...pull, merged: false, ...then, ...fields } }
        : { issue: { ...issue, ...then, ...fields } };
      return { event: isPull ? "pull_request" : "issues", payload: { action, number, ...about, ...more } };
    };
    return { isPull, delivery };
  }

  async function deliveriesOf(entry: Entry, index: number): Promise<Delivery[]> {
    const state = after[index] as State;
    const subject = subjectAt(state, entry.created_at);
    if (entry.type === "comment") {
      const then = { ...issue, ...state, updated_at: entry.created_at };
      const payload = { action: "created", issue: then, comment: entry, is_pull: isPull };
      return [{ event: "issue_comment", subscription: isPull ? "pull_request_comment" : undefined, payload }];
    }
    if (isPull && !pull) return [];
    if (entry.type === "review") return reviewOf(reader, `${path}/pulls/${number}`, entry, subject);
    if (entry.type !== "pull_push") return changesOf(entry, subject);
    const head = { ...pull?.head, sha: headOf(entry) ?? pull?.head.sha };
    const pushed = { ...subject.delivery("synchronized", {}, { head }), subscription: "pull_request_sync" };
    return isPush(issue, entries, index) ? [pushed] : [];
  }

  const own = feed.filter(({ content }) => content.startsWith(`${number}|`));
  const rebuilt: Rebuilt[] = [];
  function add(entry: Pick<Entry, "user" | "created_at">, inFeed: FeedEntry | undefined, delivery: Delivery): void {
    const rank = inFeed?.id ?? rebuilt.at(-1)?.rank ?? 0;
    const payload = { ...delivery.payload, repository, sender: entry.user };
    rebuilt.push({ ...delivery, at: timeOf(entry), rank, payload });
  }

  if (timeOf(issue) >= from && (pull || !isPull)) {
    const inFeed = own.find(({ op_type }) => op_type.startsWith("create_"));
    add(issue, inFeed, subjectAt(opened, issue.created_at).delivery("opened", {}, { closed_at: null }));
  }
  for (const [index, entry] of entries.entries()) {
    if (timeOf(entry) < from) continue;
    const inFeed = own.find(({ comment_id, op_type }) =>
      entry.type === "merge_pull" ? op_type.includes("merge") : comment_id === entry.id,
    );
    for (const delivery of await deliveriesOf(entry, index)) add(entry, inFeed, delivery);
  }
  return rebuilt;
}

function changesOf(entry: Entry, { isPull, delivery }: Subject): Delivery[] {
  const { id, type, label, assignee, assignee_team, removed_assignee, old_milestone, milestone } = entry;
  /** `change` is what the webhook leaves out. No real delivery has it. */
  function named(topic: string, action: string, name: string | undefined, removed: boolean, more?: object): Delivery[] {
    const subscription = `${isPull ? "pull_request" : "issue"}_${topic}`;
    return name === undefined
      ? []
      : [{ ...delivery(action, { change: { id, name, removed }, ...more }), subscription }];
  }
  switch (type) {
    case "close":
    case "merge_pull":
      return [
        delivery("closed", {}, { closed_at: entry.created_at, ...(isPull && { merged: type === "merge_pull" }) }),
      ];
    case "reopen":
      return [delivery("reopened", {}, { closed_at: null })];
    case "change_title":
      return [delivery("edited", { changes: { title: { from: entry.old_title } } })];
    case "change_target_branch":
      return [delivery("edited", { changes: { ref: { from: entry.old_ref } } })];
    case "label":
      return named("label", "label_updated", label?.name, entry.body !== "1");
    case "assignees":
      return named("assign", removed_assignee ? "unassigned" : "assigned", assignee?.login, removed_assignee);
    case "milestone":
      return [
        ...named("milestone", "demilestoned", old_milestone?.title, true),
        ...named("milestone", "milestoned", milestone?.title, false),
      ];
    case "review_request": {
      const action = removed_assignee ? "review_request_removed" : "review_requested";
      const whom = { requested_reviewer: assignee, requested_team: assignee_team };
      return named("review_request", action, assignee?.login ?? assignee_team?.name, removed_assignee, whom);
    }
    default:
      return [];
  }
}

const review = z.object({ state: z.string() });
const VERDICTS: Record<string, string> = { APPROVED: "approved", REQUEST_CHANGES: "rejected", COMMENT: "comment" };

async function reviewOf(reader: Reader, pullPath: string, entry: Entry, { delivery }: Subject): Promise<Delivery[]> {
  const verdict = VERDICTS[(await reader.find(review, `${pullPath}/reviews/${entry.review_id}`))?.state ?? ""];
  if (!verdict) return [];
  const { payload } = delivery("reviewed", { review: { type: `pull_request_review_${verdict}`, content: entry.body } });
  return [{ event: `pull_request_${verdict}`, subscription: "pull_request_review", payload }];
}

/** Gitea also lists the commits as a push when a pull request is opened, and when its base branch is changed. */
function isPush(issue: ChangedIssue, entries: Entry[], index: number): boolean {
  const entry = entries[index] as Entry;
  const earlier = entries.slice(0, index).findLast(({ type }) => /^(pull_push|change_target_branch)$/.test(type));
  if (earlier?.type === "pull_push") return true;
  const start = earlier ?? issue;
  return start.user?.id !== entry.user?.id || timeOf(entry) - timeOf(start) > FIRST_PUSH_MS;
}

const pushNote = z.object({ commit_ids: z.array(z.string()) });

/** The commits are listed oldest first. For a forced push they are the old head and the new one. */
function headOf({ body }: Entry): string | undefined {
  try {
    return pushNote.parse(JSON.parse(body)).commit_ids.at(-1);
  } catch {
    return undefined;
  }
}

const pullRequest = z.looseObject({ head: z.looseObject({ ref: z.string(), label: z.string(), sha: z.string() }) });

async function readPull(reader: Reader, path: string): Promise<z.infer<typeof pullRequest> | null> {
  const pull = await reader.find(pullRequest, path);
  // Once its branch is deleted, `ref` is the pull request's own, and only `label` has the branch's name.
  return pull?.head.ref.startsWith("refs/pull/") ? { ...pull, head: { ...pull.head, ref: pull.head.label } } : pull;
}
