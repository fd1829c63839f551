/**
 * A step's access to its tracker. No forge takes an idempotency key, so "exactly once" is made here: a write is
 * recorded before it is sent, and sent again only when a look after the settling time shows that it never arrived.
 */
import pLimit, { type LimitFunction } from "p-limit";
import { DAY } from "../../language/duration.ts";
import { digest } from "../../language/json.ts";
import { asJson } from "../../store/database.ts";
import type { ForgottenIssue, Restore, TrackerWrite } from "../../store/generated/client.ts";
import { lossesOf } from "../losses.ts";
import {
  type Call,
  type Comment,
  type Creation,
  type Issue,
  type IssueDraft,
  type IssuePatch,
  type IssueRef,
  type IssueSink,
  type Lookup,
  TrackerError,
  type Written,
} from "../sink.ts";
import { type Attempt, backoffMs, inMs, StepWait, Superseded } from "./attempt.ts";
import { patchWithEchoes } from "./echoes.ts";
import { fit } from "./fit.ts";
import { lookFor } from "./look.ts";
import { ANY_MARKER, markedWrites, markerOf, withMarkers } from "./marker.ts";
import { checkTracker, takeWriteTurn } from "./outages.ts";
import { forgottenIssues, latestRestore } from "./restores.ts";
import { nextTwinCheck } from "./twins.ts";

/** For each worker. A small forge stores one issue at a time, and with many requests at once it answers none in time. */
const CALLS_AT_ONCE = 4;
const lines = new WeakMap<IssueSink, LimitFunction>();

export type MadeIssue = Pick<Issue, "repo" | "number" | "url" | "created_at"> & { losses: string[] };

interface Post<Made> {
  /** Tells it from the step's other writes. */
  name: string;
  about: Pick<TrackerWrite, "kind" | "repo" | "issue_number" | "labels">;
  send(creation: Creation): Promise<Made>;
  find(lookup: Lookup): Promise<Made[]>;
  /** Looks for it among the writes that a restore has taken out of the ledger. */
  recall(id: string, restore: Restore): Promise<Made[]>;
}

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
    return this.inLine(() => request(this.sink, { signal: AbortSignal.timeout(this.attempt.ledger.timeoutMs) }));
  }

  private inLine<Result>(work: () => Promise<Result>): Promise<Result> {
    const { attempt, sink } = this;
    const line = lines.get(sink) ?? pLimit(CALLS_AT_ONCE);
    lines.set(sink, line);
    const queued = line.activeCount >= CALLS_AT_ONCE;
    return line(async () => {
      // Those ahead in the line may have been told to wait.
      if (queued) await checkTracker(attempt.ledger.db, sink.name);
      await attempt.renew();
      return work();
    });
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
    const made = await this.post({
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
    return this.post({
      name: `comment ${number}`,
      about: { kind: "commented", repo, issue_number: number, labels: [] },
      send: (creation) => this.sink.createComment(ref, withMarkers(body, [creation.idempotencyKey]), creation),
      find: (lookup) => this.sink.findComments(ref, lookup),
      recall: async (id, { restored_at, known_until: since }) =>
        restored_at < inMs(-RECALL_COMMENTS_MS)
          ? []
          : this.call((sink, call) => sink.findComments(ref, { ...call, marker: markerOf(id), since })),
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

  private async post<Made extends MadeIssue | Comment>(post: Post<Made>): Promise<Made> {
    const { ledger, step } = this.attempt;
    const id = digest([step.id, post.name]);
    const earlier = step.attempt > 1 ? await ledger.db.trackerWrite.findUnique({ where: { id } }) : null;
    if (earlier?.result) return earlier.result as unknown as Made;
    if (earlier) {
      // Only a look that begins after the settling time can prove that nothing was stored.
      const settled = earlier.settles_at <= new Date();
      const found = await this.inLine(() => this.look(post, earlier, settled ? "first" : "glance"));
      if (found) return found;
      if (!settled) throw waitToSettle(earlier, "the earlier reply was unclear");
    }
    const restore = await latestRestore(ledger.db);
    const [recalled] = restore ? await post.recall(id, restore) : [];
    if (!recalled) await takeWriteTurn(ledger.db, this.sink);
    return this.call((_sink, call) =>
      this.send(id, recalled ? { ...post, send: async () => recalled } : post, earlier, call),
    );
  }

  /** The call's deadline began before the record is made, so the request cannot outlive what the record says. */
  private async send<Made extends MadeIssue | Comment>(
    id: string,
    post: Post<Made>,
    earlier: TrackerWrite | null,
    call: Call,
  ): Promise<Made> {
    const write = await this.record(id, post.about, await this.sink.account(call), earlier);
    try {
      return await this.confirm(write, await post.send({ ...call, idempotencyKey: id }));
    } catch (error) {
      if (!(error instanceof TrackerError)) throw error;
      if (error.kind === "unclear") return this.afterUnclearReply(post, write, error);
      await this.forget(write, earlier);
      throw error;
    }
  }

  /** Of two attempts that both get this far, only one can make the record. */
  private async record(
    id: string,
    about: Post<never>["about"],
    account: string,
    earlier: TrackerWrite | null,
  ): Promise<TrackerWrite> {
    const { ledger, step } = this.attempt;
    const now = new Date();
    const sending = { account, last_sent_at: now, settles_at: inMs(ledger.timeoutMs + this.sink.settleMs) };
    const [write] = earlier
      ? await ledger.db.trackerWrite.updateManyAndReturn({
          where: { id, sends: earlier.sends },
          data: { ...sending, sends: earlier.sends + 1 },
        })
      : await ledger.db.trackerWrite.createManyAndReturn({
          skipDuplicates: true,
          data: { ...about, ...sending, id, step_id: step.id, tracker: this.sink.name, sends: 1, first_sent_at: now },
        });
    if (!write) throw new Superseded();
    return write;
  }

  /** The tracker clearly refused this request, so it no longer counts as one that may have been stored. */
  private async forget({ id, sends }: TrackerWrite, earlier: TrackerWrite | null): Promise<void> {
    const writes = this.attempt.ledger.db.trackerWrite;
    const where = { id, sends };
    if (earlier) await writes.updateMany({ where, data: { sends: earlier.sends, settles_at: earlier.settles_at } });
    else await writes.deleteMany({ where });
  }

  private async afterUnclearReply<Made extends MadeIssue | Comment>(
    post: Post<Made>,
    write: TrackerWrite,
    error: TrackerError,
  ): Promise<Made> {
    const asked = (error.retryAt?.getTime() ?? 0) - Date.now();
    const settles_at = inMs(Math.max(this.sink.settleMs, backoffMs(write.first_sent_at), asked));
    await this.attempt.ledger.db.trackerWrite.updateMany({
      where: { id: write.id, sends: write.sends },
      data: { settles_at },
    });
    const found = await this.look(post, write, "glance");
    if (found) return found;
    throw waitToSettle({ ...write, settles_at }, error.message);
  }

  private async look<Made extends MadeIssue | Comment>(
    post: Post<Made>,
    write: TrackerWrite,
    depth: Lookup["depth"],
  ): Promise<Made | null> {
    const renew = (): Promise<void> => this.attempt.renew();
    await renew();
    const [found] = await lookFor(
      write,
      this.attempt.ledger.timeoutMs,
      (lookup) => post.find({ ...lookup, depth }),
      renew,
    );
    return found ? this.confirm(write, found) : null;
  }

  private async confirm<Made extends MadeIssue | Comment>(write: TrackerWrite, made: Made): Promise<Made> {
    await this.attempt.ledger.db.trackerWrite.updateMany({
      where: { id: write.id },
      data: {
        result: asJson(made),
        ...("number" in made ? { repo: made.repo, issue_number: made.number } : {}),
        ...(write.sends > 1 ? { twin_check_at: nextTwinCheck(write) } : {}),
      },
    });
    return made;
  }
}

/** Looks again soon, since the write is usually there, and in any case when the settling time is over. */
function waitToSettle(write: TrackerWrite, why: string): StepWait {
  const until = new Date(Math.min(write.settles_at.getTime(), inMs(2 * backoffMs(write.last_sent_at)).getTime()));
  return new StepWait(`proof of whether ${write.tracker} stored the write (${why})`, until);
}
