/**
 * No forge takes an idempotency key, so "exactly once" is made here: a write is recorded before it is sent, and sent
 * again only when a look after the settling time shows that it never arrived.
 */
import { digest } from "../../language/json.ts";
import { asJson } from "../../store/database.ts";
import type { TrackerWrite } from "../../store/generated/client.ts";
import { backoffMs, inMs } from "../../waits.ts";
import {
  type Call,
  type Comment,
  type Creation,
  type IssueRef,
  type IssueSink,
  type Lookup,
  TrackerError,
} from "../sink.ts";
import { type Attempt, StepWait, Superseded } from "./attempt.ts";
import { callTracker, inLine } from "./line.ts";
import { lookFor } from "./look.ts";
import { takeWriteTurn } from "./pace.ts";
import { nextTwinCheck } from "./twins.ts";

type Posted = IssueRef | Comment;

interface Post<Made> {
  /** Tells it from the step's other writes. */
  name: string;
  about: Pick<TrackerWrite, "kind" | "repo" | "issue_number" | "labels">;
  send(creation: Creation): Promise<Made>;
  find(lookup: Lookup): Promise<Made[]>;
  /** Looks for it among the writes that the tracker has and the ledger has lost. */
  recall(id: string): Promise<Made[]>;
}

/** Makes an issue or a comment, or gives the one that an earlier attempt made. */
export function postOnce<Made extends Posted>(attempt: Attempt, sink: IssueSink, post: Post<Made>): Promise<Made> {
  return new Poster(attempt, sink).post(post);
}

class Poster {
  constructor(
    private readonly attempt: Attempt,
    private readonly sink: IssueSink,
  ) {}

  async post<Made extends Posted>(post: Post<Made>): Promise<Made> {
    const { ledger, step } = this.attempt;
    const id = digest([step.id, post.name]);
    const earlier = step.attempt > 1 ? await ledger.db.trackerWrite.findUnique({ where: { id } }) : null;
    if (earlier?.result) return earlier.result as unknown as Made;
    if (earlier) {
      // Only a look that begins after the settling time can prove that nothing was stored.
      const settled = earlier.settles_at <= new Date();
      const found = await inLine(this.attempt, this.sink, () => this.look(post, earlier, settled ? "first" : "glance"));
      if (found) return found;
      if (!settled) throw waitToSettle(earlier, "the earlier reply was unclear");
    }
    const [recalled] = await post.recall(id);
    if (!recalled) await takeWriteTurn(ledger.db, this.sink, post.about.repo, "creation");
    return callTracker(this.attempt, this.sink, (call) =>
      this.send(id, recalled ? { ...post, send: async () => recalled } : post, earlier, call),
    );
  }

  /** The call's deadline began before the record is made, so the request cannot outlive what the record says. */
  private async send<Made extends Posted>(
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

  private async afterUnclearReply<Made extends Posted>(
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

  private async look<Made extends Posted>(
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

  private async confirm<Made extends Posted>(write: TrackerWrite, made: Made): Promise<Made> {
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
