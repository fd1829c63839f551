/**
 * No forge takes an idempotency key, so "exactly once" is made here: a write is recorded before it is sent, and sent
 * again only when a lookup after the settling time shows that it never arrived.
 */

import { backoffMs, inMs } from "../../common/backoff.ts";
import { digest } from "../../common/json.ts";
import type { Attempt } from "../../engine/attempt.ts";
import { StepWait, Superseded } from "../../engine/step-errors.ts";
import type { TrackerWrite } from "../../store/generated/client.ts";
import { insertRows, rowUpdater } from "../../store/rows.ts";
import { together } from "../../store/together.ts";
import {
  type Call,
  type Comment,
  type Creation,
  type IssueRef,
  type IssueSink,
  type Lookup,
  TrackerError,
} from "../sink.ts";
import { nextDuplicateCheck } from "./duplicates.ts";
import { callTracker, inLine } from "./line.ts";
import { lookFor, type SentWrite } from "./lookup.ts";
import { takeWriteTurn } from "./pace.ts";

type Posted = IssueRef | Comment;

interface Post<Made> {
  /** Tells it from the step's other writes. */
  name: string;
  about: Pick<TrackerWrite, "kind" | "repo" | "issue_number" | "labels" | "assignees"> & { details?: string[] };
  send(creation: Creation): Promise<Made>;
  find(lookup: Lookup): Promise<Made[]>;
  /** Looks for it among the writes that the tracker has and the ledger has lost. */
  recall(id: string): Promise<Made[]>;
}

const updateWrite = rowUpdater<TrackerWrite>("tracker_writes");
const insertWrite = together(async (db, writes: (SentWrite & Pick<TrackerWrite, "details">)[]) => {
  const added = await insertRows(db, "tracker_writes", writes);
  return writes.map(({ id }) => ({ isNew: added.delete(id) }));
});

/** Makes an issue or a comment, or gives the one that an earlier attempt made. */
export async function postOnce<Made extends Posted>(
  attempt: Attempt,
  sink: IssueSink,
  post: Post<Made>,
): Promise<Made> {
  const { step } = attempt;
  const { db, timeoutMs } = attempt.ledger;
  const writes = db.trackerWrite;
  const id = digest([step.id, post.name]);
  const earlier = step.attempt > 1 ? await writes.findUnique({ where: { id } }) : null;
  if (earlier?.result) {
    attempt.noteSent("yes");
    return earlier.result as unknown as Made;
  }
  if (earlier) {
    // Only a lookup that begins after the settling time can prove that nothing was stored.
    const settled = earlier.settles_at <= new Date();
    const found = await inLine(attempt, sink, () => lookUp(earlier, settled ? "first" : "newest"));
    if (found) return confirm(earlier, found);
    if (!settled) throw waitToSettle(earlier, (step.sent && step.wait_detail) || "the earlier reply was unclear");
  }
  const again = earlier !== null && sink.idempotent;
  if (!again) attempt.noteSent(null);
  const [recalled] = await post.recall(id);
  if (!recalled) await takeWriteTurn(db, sink, post.about.repo, "creation");
  const [write, made] = await callTracker(attempt, sink, send);
  return confirm(write, made);

  /** The call's deadline began before the record is made, so the request cannot outlive what the record says. */
  async function send(call: Call): Promise<[SentWrite, Made]> {
    const account = await sink.account(call);
    const { sent } = step;
    await attempt.beginSend({ again });
    const write = await record(account);
    try {
      return [write, recalled ?? (await post.send({ ...call, idempotencyKey: id }))];
    } catch (error) {
      if (!(error instanceof TrackerError)) throw error;
      const where = { id, sends: write.sends };
      if (error.kind === "unclear") {
        const settles_at = inMs(Math.max(sink.settleMs, Number(error.retryAt ?? 0) - Date.now()));
        await writes.updateMany({ where, data: { settles_at } });
        const found = await lookUp(write, "newest");
        if (found) return [write, found];
        throw error;
      }
      // The tracker clearly refused this request, so it no longer counts as one that may have been stored.
      if (earlier) await writes.updateMany({ where, data: { sends: earlier.sends, settles_at: earlier.settles_at } });
      else await writes.deleteMany({ where });
      attempt.noteSent(sent);
      throw error;
    }
  }

  /** Of two attempts that both get this far, only one can make the record. */
  async function record(account: string): Promise<SentWrite> {
    const now = new Date();
    const sends = (earlier?.sends ?? 0) + 1;
    const sending = { account, sends, last_sent_at: now, settles_at: inMs(timeoutMs + sink.settleMs) };
    const first = { ...post.about, ...sending, id, step_id: step.id, tracker: sink.name, first_sent_at: now };
    const isRecorded = earlier
      ? await updateWrite(db, { where: { id, sends: earlier.sends }, data: sending })
      : (await insertWrite(db, { details: [], ...first })).isNew;
    if (!isRecorded) throw new Superseded();
    return { ...(earlier ?? first), ...sending };
  }

  async function lookUp(write: SentWrite, depth: Lookup["depth"]): Promise<Made | null> {
    await attempt.renew();
    const find = (lookup: Lookup): Promise<Made[]> => post.find({ ...lookup, depth });
    const [found] = await lookFor(write, timeoutMs, find, () => attempt.renew());
    return found ?? null;
  }

  async function confirm(write: SentWrite, made: Made): Promise<Made> {
    attempt.noteSent("yes");
    const issue = "number" in made ? { repo: made.repo, issue_number: made.number } : {};
    const twin_check_at = write.sends > 1 ? nextDuplicateCheck(write) : undefined;
    await updateWrite(db, { where: { id }, data: { result: { ...made }, ...issue, twin_check_at } });
    return made;
  }
}

/** The next lookup comes soon, since the write is usually there, and in any case when the settling time is over. */
function waitToSettle(write: TrackerWrite, why: string): StepWait {
  const until = new Date(Math.min(write.settles_at.getTime(), inMs(2 * backoffMs(write.last_sent_at)).getTime()));
  return new StepWait({ kind: "proof", key: write.tracker, detail: why }, until);
}
