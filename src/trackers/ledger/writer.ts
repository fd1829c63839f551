/** A step's access to its tracker: what it reads and writes there, with our markers and within the tracker's limits. */
import { DAY } from "../../language/duration.ts";
import { digest } from "../../language/json.ts";
import type { Cause } from "../../language/plan.ts";
import type { FoundIssue } from "../../store/generated/client.ts";
import { inMs } from "../../waits.ts";
import type { Forge } from "../forge.ts";
import { visibleText } from "../keyed/text.ts";
import { lossesOf } from "../losses.ts";
import type { Call, Comment, Issue, IssueDraft, IssuePatch, IssueRef, IssueSink, Written } from "../sink.ts";
import type { Attempt } from "./attempt.ts";
import { patchWithEchoes } from "./echoes.ts";
import { fit } from "./fit.ts";
import { callTracker } from "./line.ts";
import type { Reading } from "./look.ts";
import { markedWrites, markerOf, markersIn, withMarkers } from "./marker.ts";
import { postOnce } from "./post.ts";
import { latestRestore } from "./restores.ts";
import { forgottenIssues, readAtLength } from "./search.ts";

export type MadeIssue = Pick<Issue, "repo" | "number" | "url" | "created_at"> & { losses: string[] };

/** For so long after a restore, the look for a comment reaches back to the backup. */
const AFTER_RESTORE_MS = 30 * DAY;

/** The id in the marker of the issue that a step makes. */
export function issueWriteId(stepId: string): string {
  return digest([stepId, "issue"]);
}

export class TrackerWriter {
  /** What was asked for and did not arrive. */
  readonly losses: string[] = [];

  constructor(
    private readonly attempt: Attempt,
    private readonly sink: IssueSink,
    /** Only a forge can be searched. */
    private readonly origin: { forge: Forge | undefined; cause(): Promise<Cause> },
  ) {}

  /** A read, or a write that does no harm when it is repeated. */
  call<Result>(request: (sink: IssueSink, call: Call) => Promise<Result>): Promise<Result> {
    return callTracker(this.attempt, this.sink, (call) => request(this.sink, call));
  }

  getIssue(ref: IssueRef): Promise<Issue | null> {
    return this.call((sink, call) => sink.getIssue(ref, call));
  }

  /** `hidden` are the markers of its key, if it has one. */
  async createIssue(repo: string, wanted: IssueDraft, hidden: string[] = []): Promise<MadeIssue> {
    const title = this.fitted("title", wanted.title);
    const markers = [...hidden, markerOf(issueWriteId(this.attempt.step.id))];
    const body = withMarkers(this.fitted("body", wanted.body), markers);
    const draft = { ...wanted, title, body };
    const brief = ({ issue: { repo, number, url, created_at }, losses }: Written): MadeIssue => ({
      repo,
      number,
      url,
      created_at,
      losses,
    });
    const made = await postOnce(this.attempt, this.sink, {
      name: "issue",
      about: { kind: "opened", repo, issue_number: null, labels: draft.labels },
      send: async (creation) => brief(await this.sink.createIssue(repo, draft, creation)),
      find: async (lookup) =>
        (await this.sink.findIssues(repo, lookup)).map((issue) => brief({ issue, losses: lossesOf(draft, issue) })),
      recall: async (id) =>
        (await this.forgotten(repo, () => [id])).map(({ number, url, created_at }) => ({
          ...{ repo, number, url, created_at, losses: [] },
        })),
    });
    this.losses.push(...made.losses);
    return made;
  }

  /** Our issues that the ledger lacks and that have one of these ids in a marker, oldest first. */
  async forgotten(repo: string, idsFor: (formerNames: string[]) => string[]): Promise<FoundIssue[]> {
    return this.origin.forge ? forgottenIssues(this.attempt, this.origin.forge, repo, idsFor) : [];
  }

  /** A step makes at most one comment on each issue. */
  comment({ repo, number }: IssueRef, text: string): Promise<Comment> {
    const ref = { repo, number };
    const body = this.fitted("body", text);
    return postOnce(this.attempt, this.sink, {
      name: `comment ${number}`,
      about: { kind: "commented", repo, issue_number: number, labels: [] },
      send: (creation) =>
        this.sink.createComment(ref, withMarkers(body, [markerOf(creation.idempotencyKey)]), creation),
      find: (lookup) => this.sink.findComments(ref, lookup),
      recall: (id) => this.forgottenComments(ref, id),
    });
  }

  /** A comment is no older than its cause, unless the cause has come again and is timed by its receipt. */
  private async forgottenComments(ref: IssueRef, id: string): Promise<Comment[]> {
    if (!this.origin.forge) return [];
    const restore = await latestRestore(this.attempt.ledger.db);
    const backup = restore && restore.restored_at >= inMs(-AFTER_RESTORE_MS) ? restore.known_until : new Date();
    const since = new Date(Math.min(Date.parse((await this.origin.cause()).now), backup.getTime()));
    const look = (reading: Reading): Promise<Comment[]> =>
      this.sink.findComments(ref, { ...reading, marker: markerOf(id), since });
    return (await readAtLength(this.attempt, this.sink, look)) ?? [];
  }

  /** Whether the tracker takes this body whole, with room to spare for a count of repeats. */
  fits(body: string): boolean {
    const text = visibleText(body);
    return body.length <= this.sink.limits.body && fit(this.sink, "body", text, []) === text;
  }

  private fitted(field: "title" | "body", text: string): string {
    return fit(this.sink, field, text, this.losses);
  }

  /** `issue` is its state just before. A new body keeps the old one's markers. */
  async update(issue: Issue, wanted: IssuePatch): Promise<Issue> {
    const patch = { ...wanted };
    if (patch.title !== undefined) patch.title = this.fitted("title", patch.title);
    if (patch.body !== undefined && markedWrites(patch.body).length === 0) {
      patch.body = withMarkers(this.fitted("body", patch.body), markersIn(issue.body));
    }
    const { ledger, step } = this.attempt;
    const written = await this.call((sink, call) => patchWithEchoes(ledger.db, sink, step.id, issue, patch, call));
    this.losses.push(...written.losses);
    return written.issue;
  }
}
