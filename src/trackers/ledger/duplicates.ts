/** A tracker may store a request later than the settling time allows for. Wherever one was sent twice, we check again. */

import { backoffMs, inMs } from "../../common/backoff.ts";
import { DAY, HOUR } from "../../common/duration.ts";
import type { Ledger } from "../../engine/attempt.ts";
import { StepWait } from "../../engine/step-errors.ts";
import type { TrackerWrite } from "../../store/generated/client.ts";
import type { Logger } from "../../telemetry/log.ts";
import { type Call, type IssueSink, TrackerError } from "../sink.ts";
import { patchWithEchoes, resultId } from "./echoes.ts";
import { lookFor, type SentWrite } from "./lookup.ts";
import { withoutMarkers } from "./marker.ts";
import { checkTracker } from "./outages.ts";
import { takeWriteTurn } from "./pace.ts";

const WATCH_FOR_MS = DAY;

/** Often at first, then more and more rarely. */
export function nextDuplicateCheck(write: SentWrite): Date {
  return inMs(Math.max(2 * backoffMs(write.last_sent_at, 2 * HOUR), 5000));
}

export function isClosedDuplicate(body: string): boolean {
  return /(^|\n)Duplicate of #\d+$/.test(body.trimEnd());
}

type Sinks = ReadonlyMap<string, IssueSink>;

/** Closes duplicate issues and deletes duplicate comments where a check is due. Gives the time to call it again. */
export async function closeDuplicates(ledger: Ledger, sinks: Sinks, log: Logger): Promise<Date | null> {
  const { db } = ledger;
  const next = await db.trackerWrite.findMany({
    where: { twin_check_at: { not: null }, tracker: { in: [...sinks.keys()] } },
    orderBy: { twin_check_at: "asc" },
    take: 20,
  });
  const due = next.filter((write) => Number(write.twin_check_at) <= Date.now());
  for (const write of due) {
    const { id, twin_check_at, tracker } = write;
    const sink = sinks.get(tracker);
    const mine = await db.trackerWrite.updateMany({
      where: { id, twin_check_at },
      data: { twin_check_at: nextDuplicateCheck(write) },
    });
    if (!sink || mine.count === 0) continue;
    try {
      await checkTracker(db, sink, write.repo);
      const duplicates = await removeDuplicates(ledger, sink, write);
      for (const url of duplicates)
        log.warn({ step: write.step_id, url }, "Removed a duplicate that the tracker stored late");
    } catch (error) {
      if (error instanceof StepWait) continue;
      if (!(error instanceof TrackerError)) throw error;
      log.warn({ step: write.step_id }, `Cannot look for a duplicate: ${error.message}`);
      if (error.kind !== "permanent") continue;
    }
    if (Date.now() - write.last_sent_at.getTime() > WATCH_FOR_MS) {
      await db.trackerWrite.update({ where: { id }, data: { twin_check_at: null } });
    }
  }
  return next[0]?.twin_check_at ?? null;
}

async function removeDuplicates({ db, timeoutMs }: Ledger, sink: IssueSink, write: TrackerWrite): Promise<string[]> {
  const call = (): Call => ({ signal: AbortSignal.timeout(timeoutMs) });
  const ours = { repo: write.repo, number: write.issue_number ?? 0 };
  if (write.kind === "commented") {
    const comments = await lookFor(write, timeoutMs, (lookup) => sink.findComments(ours, lookup));
    const duplicates = comments.filter((comment) => comment.id !== resultId(write));
    for (const duplicate of duplicates) {
      await takeWriteTurn(db, sink, write.repo, "change");
      await sink.deleteComment(ours, duplicate.id, call());
    }
    return duplicates.map((duplicate) => duplicate.url);
  }
  const issues = await lookFor(write, timeoutMs, (lookup) => sink.findIssues(write.repo, lookup));
  const duplicates = issues.filter((issue) => issue.number !== ours.number);
  for (const duplicate of duplicates) {
    // Without its markers it is not found again, so a person who reopens it is left alone.
    const body = `${withoutMarkers(duplicate.body)}\n\nDuplicate of #${ours.number}`.trimStart();
    await patchWithEchoes(db, sink, write.step_id, duplicate, { body, state: "closed", reason: "duplicate" }, call());
  }
  return duplicates.map((duplicate) => duplicate.url);
}
