/**
 * Our own writes come back as webhooks. The sender does not tell them apart (the token may be a person's), and
 * neither does the marker alone (people close our issues), so each is matched to a write that the ledger recorded.
 */
import type { EventEnvelope } from "../../language/event.ts";
import { digest } from "../../language/json.ts";
import type { Queries } from "../../store/database.ts";
import type { TrackerWrite } from "../../store/generated/client.ts";
import { missingFrom, sameName } from "../losses.ts";
import { type Call, type Issue, type IssuePatch, type IssueSink, TrackerError, type Written } from "../sink.ts";
import { markedWrites } from "./marker.ts";

/** Allows for a forge's clock that differs from ours. */
const WINDOW_MS = 5 * 60_000;
const ISSUE_EVENT = /^(gitea|github)\.issue\.(opened|commented|closed|reopened|labeled)$/;

/** Changes an issue, having first recorded the webhooks that this will cause. */
export async function patchWithEchoes(
  queries: Queries,
  sink: IssueSink,
  stepId: string,
  issue: Issue,
  patch: IssuePatch,
  call: Call,
): Promise<Written> {
  const kinds = [
    ...(patch.state && patch.state !== issue.state ? [patch.state === "closed" ? "closed" : "reopened"] : []),
    ...(patch.labels ? ["labeled"] : []),
  ];
  const idOf = (kind: string): string => digest([stepId, kind, issue.number]);
  for (const kind of kinds) {
    const now = new Date();
    const id = idOf(kind);
    const sent = { last_sent_at: now, settles_at: now, labels: patch.labels ?? [], account: await sink.account(call) };
    const about = { kind, tracker: sink.name, repo: issue.repo, issue_number: issue.number };
    await queries.trackerWrite.upsert({
      where: { id },
      create: { id, step_id: stepId, sends: 1, first_sent_at: now, ...about, ...sent },
      // The state has been changed back since an earlier attempt, so there will be another webhook.
      update: kind === "labeled" ? sent : { ...sent, echoed: false },
    });
  }
  try {
    return await sink.updateIssue({ repo: issue.repo, number: issue.number }, patch, call);
  } catch (error) {
    const refused = error instanceof TrackerError && error.kind === "permanent";
    if (refused) await queries.trackerWrite.deleteMany({ where: { id: { in: kinds.map(idOf) }, echoed: false } });
    throw error;
  }
}

/** The step whose write this event reports, if it is an echo. Call it once for each event. */
export async function claimEcho(tx: Queries, event: EventEnvelope): Promise<string | null> {
  const [, tracker, kind] = ISSUE_EVENT.exec(event.type) ?? [];
  if (!kind) return null;
  const { repo_full_name: repo, issue_number: number, issue_body, comment_body, sender } = event.attributes;
  const marked = markedWrites(String((kind === "commented" ? comment_body : issue_body) ?? ""));
  if (marked.length === 0 && (kind === "opened" || kind === "commented")) return null;

  const writes = await tx.$queryRaw<TrackerWrite[]>`
    SELECT * FROM tracker_writes
    WHERE tracker = ${tracker}
      AND (id = ANY(${marked}::text[]) OR lower(repo) = lower(${repo}) AND issue_number = ${number}::bigint AND kind = ${kind})
    ORDER BY last_sent_at`;
  const write = writes.find((one) => sameName(one.account, String(sender)) && reports(event, kind, marked, one));
  if (!write) return null;
  if (kind === write.kind) await tx.trackerWrite.updateMany({ where: { id: write.id }, data: { echoed: true } });
  return write.step_id;
}

function reports(event: EventEnvelope, kind: string, marked: string[], write: TrackerWrite): boolean {
  const { repo_full_name, issue_number, comment_id, label, labels } = event.attributes;
  const time = Date.parse(event.timestamp);
  const recent = time > write.first_sent_at.getTime() - WINDOW_MS && time < write.last_sent_at.getTime() + WINDOW_MS;
  // While the reply is outstanding, or a twin may exist, the marker is all there is to go by.
  const unsure = write.result === null || write.sends > 1;
  const sameIssue = write.issue_number === issue_number && sameName(write.repo, String(repo_full_name));
  const ourIssue = write.kind === "opened" && marked.includes(write.id) && (unsure || sameIssue);

  switch (kind) {
    case "opened":
      return ourIssue;
    case "commented":
      return write.kind === kind && marked.includes(write.id) && (unsure || resultId(write) === comment_id);
    case "labeled": {
      // Both forges also report the labels that an issue is created with. GitHub names one, and Gitea gives the new set.
      const named = label ? [String(label)] : (labels as string[]);
      if (!recent || missingFrom(write.labels, named).length > 0) return false;
      if (label) return ourIssue || write.kind === kind;
      return ourIssue ? named.length === write.labels.length && named.length > 0 : write.kind === kind && !write.echoed;
    }
    default:
      return recent && write.kind === kind && !write.echoed;
  }
}

/** The id of the comment that a write made. */
export function resultId(write: TrackerWrite): number | undefined {
  return (write.result as { id?: number } | null)?.id;
}
