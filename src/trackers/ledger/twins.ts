/** A tracker may store a request later than the settling time allows for. Wherever one was sent twice, we look again. */
import type { Logger } from "../../log.ts";
import type { TrackerWrite } from "../../store/generated/client.ts";
import { type Call, type IssueSink, TrackerError } from "../sink.ts";
import { backoffMs, inMs, type Ledger } from "./attempt.ts";
import { patchWithEchoes, resultId } from "./echoes.ts";
import { markerOf } from "./marker.ts";

const WATCH_FOR_MS = 24 * 3_600_000;

/** Often at first, then more and more rarely. */
export function nextTwinCheck(write: TrackerWrite): Date {
  return inMs(Math.max(backoffMs(write.last_sent_at, 3_600_000), 3000));
}

/** Closes twin issues and deletes twin comments, for the writes whose look is due. */
export async function closeTwins(ledger: Ledger, sinks: ReadonlyMap<string, IssueSink>, log: Logger): Promise<void> {
  const { db, timeoutMs } = ledger;
  const due = await db.trackerWrite.findMany({
    where: { twin_check_at: { lte: new Date() }, tracker: { in: [...sinks.keys()] } },
    orderBy: { twin_check_at: "asc" },
    take: 20,
  });
  for (const write of due) {
    const { id, twin_check_at, tracker } = write;
    const sink = sinks.get(tracker);
    const state = await db.trackerState.findUnique({ where: { tracker } });
    const mine = await db.trackerWrite.updateMany({
      where: { id, twin_check_at },
      data: { twin_check_at: nextTwinCheck(write) },
    });
    if (!sink || mine.count === 0 || (state?.paused_until && state.paused_until > new Date())) continue;
    try {
      const twins = await removeTwins(ledger, sink, write, { signal: AbortSignal.timeout(timeoutMs) });
      for (const url of twins) log.warn({ step: write.step_id, url }, "Removed a twin that the tracker stored late");
    } catch (error) {
      if (!(error instanceof TrackerError)) throw error;
      log.warn({ step: write.step_id }, `Cannot look for a twin: ${error.message}`);
      if (error.kind !== "permanent") continue;
    }
    if (Date.now() - write.last_sent_at.getTime() > WATCH_FOR_MS) {
      await db.trackerWrite.update({ where: { id }, data: { twin_check_at: null } });
    }
  }
}

async function removeTwins({ db }: Ledger, sink: IssueSink, write: TrackerWrite, call: Call): Promise<string[]> {
  const marker = markerOf(write.id);
  const lookup = { ...call, marker, since: write.first_sent_at };
  const ours = { repo: write.repo, number: write.issue_number ?? 0 };
  if (write.kind === "commented") {
    const twins = (await sink.findComments(ours, lookup)).filter((comment) => comment.id !== resultId(write));
    for (const twin of twins) await sink.deleteComment(ours, twin.id, call);
    return twins.map((twin) => twin.url);
  }
  const twins = (await sink.findIssues(write.repo, lookup)).filter((issue) => issue.number !== ours.number);
  for (const twin of twins) {
    // Without its marker it is not found again, so a person who reopens it is left alone.
    const body = twin.body.replace(marker, `Duplicate of #${ours.number}`);
    await patchWithEchoes(db, sink, write.step_id, twin, { body, state: "closed", reason: "duplicate" }, call);
  }
  return twins.map((twin) => twin.url);
}
