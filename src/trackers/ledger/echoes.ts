/**
 * Our own writes come back as webhooks. The sender does not tell them apart (the token may be a person's), and
 * neither does the marker alone (people close our issues), so each is matched to a write that the ledger recorded.
 */
import type { EventEnvelope } from "../../language/event.ts";
import { digest } from "../../language/json.ts";
import type { Queries } from "../../store/database.ts";
import type { TrackerWrite } from "../../store/generated/client.ts";
import { foundIn, lossesOf, missingFrom, sameName, sameValue } from "../losses.ts";
import {
  type Call,
  type Issue,
  type IssuePatch,
  type IssueSink,
  type SingleLabels,
  TrackerError,
  type Written,
} from "../sink.ts";
import { markedWrites } from "./marker.ts";
import { takeWriteTurn } from "./pace.ts";

/** Allows for a forge's clock that differs from ours. */
const WINDOW_MS = 5 * 60_000;
const ISSUE_EVENT = /^(gitea|github)\.issue\.(opened|commented|closed|reopened|labeled)$/;

/** A webhook that a request will cause. `part` tells it from others of its kind in the same step. */
interface Echo {
  kind: string;
  labels?: string[];
  part?: string;
}

/** Changes an issue, which is given as it was just read. Each request's webhooks are recorded before it is sent. */
export async function patchWithEchoes(
  queries: Queries,
  sink: IssueSink,
  stepId: string,
  issue: Issue,
  { relabel, ...patch }: IssuePatch,
  call: Call,
): Promise<Written> {
  const ref = { repo: issue.repo, number: issue.number };
  const idOf = ({ kind, part }: Echo): string => digest([stepId, kind, issue.number, ...(part ? [part] : [])]);
  const forget = (echoes: Echo[]): Promise<unknown> =>
    queries.trackerWrite.deleteMany({ where: { id: { in: echoes.map(idOf) }, echoed: false } });
  let lastLabelling: Echo[] = [];

  async function send<Result>(echoes: Echo[], request: () => Promise<Result>): Promise<Result> {
    await takeWriteTurn(queries, sink, issue.repo, "change");
    for (const echo of echoes) {
      const [id, now] = [idOf(echo), new Date()];
      const sent = { last_sent_at: now, settles_at: now, labels: echo.labels ?? [], account: await sink.account(call) };
      const about = { kind: echo.kind, tracker: sink.name, repo: issue.repo, issue_number: issue.number };
      await queries.trackerWrite.upsert({
        where: { id },
        create: { id, step_id: stepId, sends: 1, first_sent_at: now, ...about, ...sent },
        // Only a whole list of labels is sent again when an earlier attempt has already made the change.
        update: echo.kind === "labeled" && !echo.part ? sent : { ...sent, echoed: false },
      });
      if (echo.labels) lastLabelling = [echo];
    }
    try {
      return await request();
    } catch (error) {
      if (error instanceof TrackerError && error.kind === "permanent") await forget(echoes);
      throw error;
    }
  }

  function update(fields: IssuePatch): Promise<Written> {
    const { state, labels } = fields;
    const echoes: Echo[] = [
      ...(state && state !== issue.state ? [{ kind: state === "closed" ? "closed" : "reopened" }] : []),
      ...(labels ? [{ kind: "labeled", labels }] : []),
    ];
    return send(echoes, () => sink.updateIssue(ref, fields, call));
  }

  async function updateSingly(single: SingleLabels, { labels = [], ...rest }: IssuePatch): Promise<Written> {
    const [added, removed] = [missingFrom(issue.labels, labels), missingFrom(labels, issue.labels)];
    const adding = [{ kind: "labeled", labels: added, part: "add" }];
    const present = added.length > 0 ? await send(adding, () => single.add(ref, added, call)) : issue.labels;
    if (!present) await forget(adding);
    // An exclusive label has already put out the others of its scope.
    for (const name of foundIn(present ?? issue.labels, removed)) {
      await send([{ kind: "labeled", labels: [], part: `remove ${name}` }], () => single.remove(ref, name, call));
    }
    const written =
      Object.keys(rest).length > 0
        ? await update(rest)
        : { issue: (await sink.getIssue(ref, call)) ?? issue, losses: [] };
    const kept = foundIn(written.issue.labels, removed).map(
      (name) => `The label "${name}" was not removed: our account may not set labels in ${issue.repo}.`,
    );
    return { ...written, losses: [...lossesOf({ labels: added }, written.issue), ...kept, ...written.losses] };
  }

  const written = await (relabel && sink.labels ? updateSingly(sink.labels, patch) : update(patch));
  // Taking away the last label gives no event, so the record would be left for somebody else's.
  if (lastLabelling.length > 0 && written.issue.labels.length === 0) await forget(lastLabelling);
  return written;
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
      if (!recent) return false;
      if (label) return (ourIssue || write.kind === kind) && missingFrom(write.labels, [String(label)]).length === 0;
      if (ourIssue) return write.labels.length > 0 && sameValue(write.labels, labels);
      // The set may hold what others have added meanwhile, so each request answers for one event, whatever that shows.
      return write.kind === kind && !write.echoed;
    }
    default:
      return recent && write.kind === kind && !write.echoed;
  }
}

/** The id of the comment that a write made. */
export function resultId(write: TrackerWrite): number | undefined {
  return (write.result as { id?: number } | null)?.id;
}
