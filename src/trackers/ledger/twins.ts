/** A tracker may store a request later than the settling time allows for. Wherever one was sent twice, we look again. */
import { DAY, HOUR } from "../../language/duration.ts";
import type { Logger } from "../../log.ts";
import type { TrackerWrite } from "../../store/generated/client.ts";
import { backoffMs, inMs } from "../../waits.ts";
import { type Call, type IssueSink, TrackerError } from "../sink.ts";
import { type Ledger, StepWait } from "./attempt.ts";
import { patchWithEchoes, resultId } from "./echoes.ts";
import { lookFor } from "./look.ts";
import { withoutMarkers } from "./marker.ts";
import { checkTracker, laneOf } from "./outages.ts";
import { takeWriteTurn } from "./pace.ts";

const WATCH_FOR_MS = DAY;

/** Often at first, then more and more rarely. */
export function nextTwinCheck(write: TrackerWrite): Date {
  return inMs(Math.max(2 * backoffMs(write.last_sent_at, 2 * HOUR), 5000));
}

export function isClosedTwin(body: string): boolean {
  return /(^|\n)Duplicate of #\d+$/.test(body.trimEnd());
}

/** Closes twin issues and deletes twin comments, for the writes whose look is due. */
export async function closeTwins(ledger: Ledger, sinks: ReadonlyMap<string, IssueSink>, log: Logger): Promise<void> {
  const { db } = ledger;
  const due = await db.trackerWrite.findMany({
    where: { twin_check_at: { lte: new Date() }, tracker: { in: [...sinks.keys()] } },
    orderBy: { twin_check_at: "asc" },
    take: 20,
  });
  for (const write of due) {
    const { id, twin_check_at, tracker } = write;
    const sink = sinks.get(tracker);
    const mine = await db.trackerWrite.updateMany({
      where: { id, twin_check_at },
      data: { twin_check_at: nextTwinCheck(write) },
    });
    if (!sink || mine.count === 0) continue;
    try {
      await checkTracker(db, laneOf(sink, write.repo));
      const twins = await removeTwins(ledger, sink, write);
      for (const url of twins) log.warn({ step: write.step_id, url }, "Removed a twin that the tracker stored late");
    } catch (error) {
      if (error instanceof StepWait) continue;
      if (!(error instanceof TrackerError)) throw error;
      log.warn({ step: write.step_id }, `Cannot look for a twin: ${error.message}`);
      if (error.kind !== "permanent") continue;
    }
    if (Date.now() - write.last_sent_at.getTime() > WATCH_FOR_MS) {
      await db.trackerWrite.update({ where: { id }, data: { twin_check_at: null } });
    }
  }
}

async function removeTwins({ db, timeoutMs }: Ledger, sink: IssueSink, write: TrackerWrite): Promise<string[]> {
  const call = (): Call => ({ signal: AbortSignal.timeout(timeoutMs) });
  const ours = { repo: write.repo, number: write.issue_number ?? 0 };
  if (write.kind === "commented") {
    const comments = await lookFor(write, timeoutMs, (lookup) => sink.findComments(ours, lookup));
    const twins = comments.filter((comment) => comment.id !== resultId(write));
    for (const twin of twins) {
      await takeWriteTurn(db, sink, write.repo, "change");
      await sink.deleteComment(ours, twin.id, call());
    }
    return twins.map((twin) => twin.url);
  }
  const issues = await lookFor(write, timeoutMs, (lookup) => sink.findIssues(write.repo, lookup));
  const twins = issues.filter((issue) => issue.number !== ours.number);
  for (const twin of twins) {
    // Without its markers it is not found again, so a person who reopens it is left alone.
    const body = `${withoutMarkers(twin.body)}\n\nDuplicate of #${ours.number}`.trimStart();
    await patchWithEchoes(db, sink, write.step_id, twin, { body, state: "closed", reason: "duplicate" }, call());
  }
  return twins.map((twin) => twin.url);
}
