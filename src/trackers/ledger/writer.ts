/** A step's access to its tracker: what it reads and writes there, with our markers and within the tracker's limits. */

import { inMs } from "../../common/backoff.ts";
import { DAY } from "../../common/duration.ts";
import { digest } from "../../common/json.ts";
import type { Attempt } from "../../engine/attempt.ts";
import type { Cause } from "../../language/plan.ts";
import type { FoundIssue } from "../../store/generated/client.ts";
import type { Forge } from "../forge.ts";
import {
  type Call,
  type Comment,
  type Issue,
  type IssueDraft,
  type IssuePatch,
  type IssueRef,
  type IssueSink,
  type Reviewer,
  refOf,
} from "../sink.ts";
import { warningsOf } from "../warnings.ts";
import { echoSender, patchWithEchoes } from "./echoes.ts";
import { fit, fitsWhole, fittedPatch } from "./fit.ts";
import { callTracker, sendChange } from "./line.ts";
import type { Reading } from "./lookup.ts";
import { markerOf, withMarkers } from "./marker.ts";
import { takeWriteTurn } from "./pace.ts";
import { postOnce } from "./post.ts";
import { latestRestore } from "./restores.ts";
import { readWholeList, searchOnce } from "./search.ts";

export type MadeIssue = Pick<Issue, "repo" | "number" | "url" | "created_at"> & { warnings: string[] };

/** For so long after a restore, the search for a comment reaches back to the backup. */
const AFTER_RESTORE_MS = 30 * DAY;

/** The id in the marker of the issue that a step makes. */
export function issueWriteId(stepId: string): string {
  return digest([stepId, "issue"]);
}

/** What the ledger stores of an issue that was made. */
function brief({ repo, number, url, created_at }: Omit<MadeIssue, "warnings">, warnings: string[]): MadeIssue {
  return { repo, number, url, created_at, warnings };
}

export class TrackerWriter {
  /** What was asked for and did not arrive. */
  readonly warnings: string[] = [];

  constructor(
    private readonly attempt: Attempt,
    private readonly sink: IssueSink,
    /** Only a forge can be searched. */
    readonly forge: Forge | undefined,
    /** `count` stands before each write, so that no action can get past the caps. */
    private readonly step: { cause(): Promise<Cause>; count(): Promise<void> },
  ) {}

  /** A read. */
  call<Result>(request: (sink: IssueSink, call: Call) => Promise<Result>): Promise<Result> {
    return callTracker(this.attempt, this.sink, (call) => request(this.sink, call));
  }

  getIssue(ref: IssueRef): Promise<Issue | null> {
    return this.call((sink, call) => sink.getIssue(ref, call));
  }

  /** Makes a write that does no harm when it is repeated, and that causes no event. */
  async writeRepeatable(repo: string, request: (sink: IssueSink, call: Call) => Promise<void>): Promise<void> {
    await this.step.count();
    await this.call(async (sink, call) => {
      await takeWriteTurn(this.attempt.ledger.db, sink, repo, "change");
      await sendChange(this.attempt, () => request(sink, call));
    });
  }

  async changeReviewer({ repo, number }: IssueRef, change: "request" | "withdraw", reviewer: Reviewer): Promise<void> {
    await this.step.count();
    const { ledger, step } = this.attempt;
    const ref = { repo, number, is_pull_request: true };
    const part = `${reviewer.team ? "team" : "user"} ${reviewer.name}`;
    await this.call((sink, call) => {
      const send = echoSender(ledger.db, sink, step.id, ref, call, (request) => sendChange(this.attempt, request));
      const kind = change === "request" ? "review_requested" : "review_request_removed";
      return send([{ kind, names: [reviewer.name], part }], async () => sink.reviews?.[change](ref, reviewer, call));
    });
  }

  /** `hidden` are the markers of its key, if it has one. */
  async createIssue(repo: string, wanted: IssueDraft, hidden: string[] = []): Promise<MadeIssue> {
    await this.step.count();
    const title = this.fitted("title", wanted.title);
    const markers = [...hidden, markerOf(issueWriteId(this.attempt.step.id))];
    const body = withMarkers(this.fitted("body", wanted.body), markers);
    const draft = { ...wanted, title, body };
    const given = {
      labels: draft.labels,
      assignees: draft.assignees,
      details: draft.milestone ? [draft.milestone] : [],
    };
    const made = await postOnce(this.attempt, this.sink, {
      name: "issue",
      about: { kind: "opened", repo, issue_number: null, ...given },
      send: (creation) => this.sink.createIssue(repo, draft, creation).then((one) => brief(one.issue, one.warnings)),
      find: async (lookup) =>
        (await this.sink.findIssues(repo, lookup)).map((one) => brief(one, warningsOf(draft, one))),
      recall: async (id) => (await this.forgotten(repo, () => [id])).map((found) => brief({ ...found, repo }, [])),
    });
    this.warnings.push(...made.warnings);
    return made;
  }

  /** Our issues that the ledger lacks and that have one of these ids in a marker, oldest first. */
  async forgotten(repo: string, idsFor: (formerNames: string[]) => string[]): Promise<FoundIssue[]> {
    if (!this.forge) return [];
    const key = { tracker: this.forge.name, repo: repo.toLowerCase() };
    const where = { ...key, marker: { in: idsFor(await searchOnce(this.attempt, this.forge, key)) } };
    return this.attempt.ledger.db.foundIssue.findMany({ where, orderBy: { number: "asc" } });
  }

  /** A step makes at most one comment on each issue. */
  async comment(issue: IssueRef, text: string): Promise<Comment> {
    await this.step.count();
    const ref = refOf(issue);
    const { repo, number } = ref;
    const body = this.fitted("body", text);
    return postOnce(this.attempt, this.sink, {
      name: `comment ${number}`,
      about: { kind: "commented", repo, issue_number: number, labels: [], assignees: [] },
      send: (creation) =>
        this.sink.createComment(ref, withMarkers(body, [markerOf(creation.idempotencyKey)]), creation),
      find: (lookup) => this.sink.findComments(ref, lookup),
      recall: (id) => this.forgottenComments(ref, id),
    });
  }

  /** A comment is no older than its cause, unless the cause has come again and is timed by its receipt. */
  private async forgottenComments(ref: IssueRef, id: string): Promise<Comment[]> {
    if (!this.forge) return [];
    const restore = await latestRestore(this.attempt.ledger.db);
    const backup = restore && restore.restored_at >= inMs(-AFTER_RESTORE_MS) ? restore.known_until : new Date();
    const since = new Date(Math.min(Date.parse((await this.step.cause()).now), backup.getTime()));
    const find = (reading: Reading): Promise<Comment[]> =>
      this.sink.findComments(ref, { ...reading, marker: markerOf(id), since });
    return (await readWholeList(this.attempt, this.sink, find)) ?? [];
  }

  fits(body: string): boolean {
    return fitsWhole(this.sink, body);
  }

  private fitted(field: "title" | "body", text: string): string {
    return fit(this.sink, field, text, this.warnings);
  }

  /** `issue` is its state just before. */
  async update(issue: Issue, wanted: IssuePatch): Promise<Issue> {
    await this.step.count();
    const patch = fittedPatch(this.sink, issue, wanted, this.warnings);
    const { ledger, step } = this.attempt;
    const written = await this.call((sink, call) =>
      patchWithEchoes(ledger.db, sink, step.id, issue, patch, call, (request) => sendChange(this.attempt, request)),
    );
    this.warnings.push(...written.warnings);
    return written.issue;
  }
}
