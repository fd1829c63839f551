/**
 * Our own writes come back as webhooks. The sender does not tell them apart (the token may be a person's), and
 * neither does the marker alone (people close our issues). So each write records the events that it will cause, and
 * claim-echo.ts matches each event to such a record.
 */

import { digest } from "../../common/json.ts";
import { cleanText } from "../../language/events/values.ts";
import type { Queries } from "../../store/database.ts";
import { Prisma, type TrackerWrite } from "../../store/generated/client.ts";
import { visibleText } from "../keyed/text.ts";
import { isRefusal } from "../refusals.ts";
import {
  type Call,
  type Issue,
  type IssuePatch,
  type IssueRef,
  type IssueSink,
  refOf,
  type SingleLabels,
  type Written,
} from "../sink.ts";
import { foundIn, missingFrom, sameName, warningsOf } from "../warnings.ts";
import { takeWriteTurn } from "./pace.ts";

/** The kinds of event that come once for each thing that was changed, and the column of a record that lists those. */
export const LISTED_IN = {
  labeled: "labels",
  unlabeled: "labels",
  assigned: "assignees",
  unassigned: "assignees",
  review_requested: "assignees",
  review_request_removed: "assignees",
  milestoned: "details",
  demilestoned: "details",
  edited: "details",
} as const;
export type ListedKind = keyof typeof LISTED_IN;

/** The events of one kind that a request will cause. `part` tells them from others of that kind in the same step. */
type Echo = { part?: string } & (
  | { kind: "closed" | "reopened"; names?: never }
  | { kind: ListedKind; names: string[] }
);

/** How a record names the text that an edit gives to a field. Forges trim it, and change its line ends. */
export function editOf(field: string, text: string): string {
  return `${field} ${digest(visibleText(cleanText(text)).trim().replace(/\s+/g, " "))}`;
}

/** Takes names off a record. A router and a worker may do so at once. */
export async function strikeOut(queries: Queries, id: string, kind: ListedKind, names: string[]): Promise<void> {
  const column = Prisma.raw(LISTED_IN[kind]);
  await queries.$executeRaw`
    UPDATE tracker_writes SET ${column} = ARRAY(SELECT name FROM unnest(${column}) name WHERE name <> ALL(${names}::text[]))
    WHERE id = ${id}`;
}

type Around = <Result>(sending: () => Promise<Result>) => Promise<Result>;

/** Sends a step's changes to one issue, each in its turn. A request's webhooks are recorded before it is sent. */
export function echoSender(
  queries: Queries,
  sink: IssueSink,
  stepId: string,
  issue: IssueRef,
  call: Call,
  around: Around,
) {
  const idOf = ({ kind, part }: Echo): string => digest([stepId, kind, issue.number, ...(part ? [part] : [])]);

  async function record(echo: Echo): Promise<void> {
    const [id, now] = [idOf(echo), new Date()];
    const listed = { labels: [], assignees: [], ...(echo.names && { [LISTED_IN[echo.kind]]: echo.names }) };
    const sent = { ...listed, last_sent_at: now, settles_at: now, account: await sink.account(call), echoed: false };
    const { repo, number: issue_number, is_pull_request } = issue;
    const about = { kind: echo.kind, tracker: sink.name, repo, issue_number, is_pull_request };
    await queries.trackerWrite.upsert({
      where: { id },
      create: { id, step_id: stepId, sends: 1, first_sent_at: now, ...about, ...sent },
      update: sent,
    });
  }

  /** `happened` tells from the reply which of an echo's names were changed. The rest must not hide a person's change. */
  async function send<Result>(
    expected: Echo[],
    request: () => Promise<Result>,
    happened?: (result: Result, kind: ListedKind, names: string[]) => string[],
  ): Promise<Result> {
    const echoes = expected.filter(({ names }) => names?.length !== 0);
    await takeWriteTurn(queries, sink, issue.repo, "change");
    const result = await around(async () => {
      for (const echo of echoes) await record(echo);
      return request().catch(async (error: unknown) => {
        const where = { id: { in: echoes.map(idOf) }, echoed: false };
        if (isRefusal(error)) await queries.trackerWrite.deleteMany({ where });
        throw error;
      });
    });
    for (const echo of echoes) {
      if (!echo.names || !happened) continue;
      const left = missingFrom(happened(result, echo.kind, echo.names), echo.names);
      if (left.length > 0) await strikeOut(queries, idOf(echo), echo.kind, left);
    }
    return result;
  }

  return send;
}

/** What may come of this patch. `issue` is as it was before. */
function echoesOf(issue: Issue, patch: IssuePatch): Echo[] {
  const { state, title = issue.title, body = issue.body, due = issue.due } = patch;
  const { labels = issue.labels, assignees = issue.assignees, milestone = issue.milestone } = patch;
  const moves = !sameName(milestone ?? "", issue.milestone ?? "");
  const edits = [
    // Where a title says what is a draft, that event comes beside the edit.
    ...(title === issue.title ? [] : [editOf("title", title), editOf("draft", title)]),
    // A forge without due dates has them in the body.
    ...(body === issue.body && due === issue.due ? [] : [editOf("body", body)]),
  ];
  return [
    ...(state && state !== issue.state ? [{ kind: state === "closed" ? "closed" : "reopened" } as const] : []),
    { kind: "labeled", names: missingFrom(issue.labels, labels) },
    { kind: "unlabeled", names: [...new Set([...missingFrom(labels, issue.labels), ...displaced(issue, labels)])] },
    { kind: "assigned", names: missingFrom(issue.assignees, assignees) },
    { kind: "unassigned", names: missingFrom(assignees, issue.assignees) },
    { kind: "milestoned", names: moves && milestone ? [milestone] : [] },
    { kind: "demilestoned", names: moves && issue.milestone ? [issue.milestone] : [] },
    { kind: "edited", names: edits },
  ];
}

/** The issue's labels that a new one of the same scope puts out, if it is exclusive: `priority/low` for `priority/high`. */
function displaced(issue: Issue, labels: string[]): string[] {
  const scopesOf = (name: string): string[] => /^.+(?=\/|::)/.exec(name) ?? [];
  const scopes = missingFrom(issue.labels, labels).flatMap(scopesOf);
  return issue.labels.filter((name) => foundIn(scopes, scopesOf(name)).length > 0);
}

/** Those of the names that were changed as this kind of event says, by how the issue is afterwards. */
function changedIn(
  issue: Pick<Issue, "labels" | "assignees" | "milestone">,
  kind: ListedKind,
  names: string[],
): string[] {
  if (kind === "edited") return names;
  const lists = { ...issue, details: issue.milestone ? [issue.milestone] : [] };
  return (/^(un|de)/.test(kind) ? missingFrom : foundIn)(lists[LISTED_IN[kind]], names);
}

/** Changes an issue, which is given as it was just read. */
export async function patchWithEchoes(
  queries: Queries,
  sink: IssueSink,
  stepId: string,
  issue: Issue,
  { relabel, ...patch }: IssuePatch,
  call: Call,
  around: Around = (sending) => sending(),
): Promise<Written> {
  const ref = refOf(issue);
  const send = echoSender(queries, sink, stepId, ref, call, around);

  function update(fields: IssuePatch): Promise<Written> {
    const request = (): Promise<Written> => sink.updateIssue(ref, fields, call);
    return send(echoesOf(issue, fields), request, (written, ...echo) => changedIn(written.issue, ...echo));
  }

  async function updateSingly(single: SingleLabels, { labels = [], ...rest }: IssuePatch): Promise<Written> {
    const [added, removed] = [missingFrom(issue.labels, labels), missingFrom(labels, issue.labels)];
    const add = (): ReturnType<SingleLabels["add"]> =>
      send(
        echoesOf(issue, { labels: [...issue.labels, ...added] }),
        () => single.add(ref, added, call),
        (present, ...echo) => changedIn({ ...issue, labels: present ?? issue.labels }, ...echo),
      );
    const present = added.length > 0 ? await add() : issue.labels;
    // An exclusive label has already put out the others of its scope.
    for (const name of foundIn(present ?? issue.labels, removed)) {
      await send([{ kind: "unlabeled", names: [name], part: name }], () => single.remove(ref, name, call));
    }
    const written =
      Object.keys(rest).length > 0
        ? await update(rest)
        : { issue: (await sink.getIssue(ref, call)) ?? issue, warnings: [] };
    const kept = foundIn(written.issue.labels, removed).map(
      (name) => `The label "${name}" was not removed: our account may not set labels in ${issue.repo}.`,
    );
    return { ...written, warnings: [...warningsOf({ labels: added }, written.issue), ...kept, ...written.warnings] };
  }

  return relabel && sink.labels ? updateSingly(sink.labels, patch) : update(patch);
}

/** The id of the comment that a write made. */
export function resultId(write: TrackerWrite): number | undefined {
  return (write.result as { id?: number } | null)?.id;
}
