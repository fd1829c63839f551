/** A step's access to its tracker: what it reads and writes there, with our markers and within the tracker's limits. */
import { DAY } from "../../language/duration.ts";
import { digest } from "../../language/json.ts";
import type { ForgottenIssue } from "../../store/generated/client.ts";
import { inMs } from "../../waits.ts";
import { lossesOf } from "../losses.ts";
import type { Call, Comment, Issue, IssueDraft, IssuePatch, IssueRef, IssueSink, Written } from "../sink.ts";
import type { Attempt } from "./attempt.ts";
import { patchWithEchoes } from "./echoes.ts";
import { fit } from "./fit.ts";
import { callTracker } from "./line.ts";
import { ANY_MARKER, markedWrites, markerOf, withMarkers } from "./marker.ts";
import { postOnce } from "./post.ts";
import { forgottenIssues, latestRestore } from "./restores.ts";

export type MadeIssue = Pick<Issue, "repo" | "number" | "url" | "created_at"> & { losses: string[] };

/** For so long after a restore, each comment costs a look. */
const RECALL_COMMENTS_MS = 30 * DAY;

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
  ) {}

  /** A read, or a write that does no harm when it is repeated. */
  call<Result>(request: (sink: IssueSink, call: Call) => Promise<Result>): Promise<Result> {
    return callTracker(this.attempt, this.sink, (call) => request(this.sink, call));
  }

  getIssue(ref: IssueRef): Promise<Issue | null> {
    return this.call((sink, call) => sink.getIssue(ref, call));
  }

  async createIssue(repo: string, wanted: IssueDraft): Promise<MadeIssue> {
    const title = fit(this.sink, "title", wanted.title, this.losses);
    const { id, key_id } = this.attempt.step;
    // By its key's marker, an issue is found again after a restore.
    const markers = [...(key_id ? [key_id] : []), issueWriteId(id)];
    const body = withMarkers(fit(this.sink, "body", wanted.body, this.losses), markers);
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
        (await this.forgotten(repo, id)).map(({ marker: _, ...issue }) => ({ ...issue, repo, losses: [] })),
    });
    this.losses.push(...made.losses);
    return made;
  }

  /** The issues with this id in a marker that were made between a backup and its restore, oldest first. */
  forgotten(repo: string, id: string): Promise<ForgottenIssue[]> {
    const issuesSince = (since: Date): Promise<Issue[]> =>
      this.call((sink, call) => sink.findIssues(repo, { ...call, marker: ANY_MARKER, since }));
    return forgottenIssues(this.attempt.ledger.db, { tracker: this.sink.name, repo, issuesSince }, id);
  }

  /** A step makes at most one comment on each issue. */
  comment({ repo, number }: IssueRef, text: string): Promise<Comment> {
    const ref = { repo, number };
    const body = fit(this.sink, "body", text, this.losses);
    return postOnce(this.attempt, this.sink, {
      name: `comment ${number}`,
      about: { kind: "commented", repo, issue_number: number, labels: [] },
      send: (creation) => this.sink.createComment(ref, withMarkers(body, [creation.idempotencyKey]), creation),
      find: (lookup) => this.sink.findComments(ref, lookup),
      recall: async (id) => {
        const restore = await latestRestore(this.attempt.ledger.db);
        if (!restore || restore.restored_at < inMs(-RECALL_COMMENTS_MS)) return [];
        const lookup = { marker: markerOf(id), since: restore.known_until };
        return this.call((sink, call) => sink.findComments(ref, { ...call, ...lookup }));
      },
    });
  }

  /** `issue` is its state just before. A new body keeps the old one's marker. */
  async update(issue: Issue, wanted: IssuePatch): Promise<Issue> {
    const patch = { ...wanted };
    if (patch.title !== undefined) patch.title = fit(this.sink, "title", patch.title, this.losses);
    if (patch.body !== undefined && markedWrites(patch.body).length === 0) {
      patch.body = withMarkers(fit(this.sink, "body", patch.body, this.losses), markedWrites(issue.body));
    }
    const { ledger, step } = this.attempt;
    const written = await this.call((sink, call) => patchWithEchoes(ledger.db, sink, step.id, issue, patch, call));
    this.losses.push(...written.losses);
    return written.issue;
  }
}
