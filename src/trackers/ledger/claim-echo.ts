/** Matches a forge's event to the record of the write that caused it. See echoes.ts. */

import { MINUTE } from "../../common/duration.ts";
import type { JsonObject } from "../../common/json.ts";
import type { EventEnvelope } from "../../language/event.ts";
import { forgeEvent } from "../../language/events/forge.ts";
import type { Queries } from "../../store/database.ts";
import type { TrackerWrite } from "../../store/generated/client.ts";
import type { ForgeKind } from "../kind.ts";
import { foundIn, missingFrom, sameName } from "../warnings.ts";
import { editOf, LISTED_IN, type ListedKind, resultId, strikeOut } from "./echoes.ts";
import { markedWrites } from "./marker.ts";

/** Allows for a forge's clock that differs from ours. */
const WINDOW_MS = 5 * MINUTE;
/** Forges also report what an issue is created with. */
const AT_CREATION = ["labeled", "assigned", "milestoned"];

/** An event about an issue or a pull request, in the terms of a record. */
interface Report {
  kind: string;
  /** What it says was changed. Empty where it does not say. */
  names: string[];
  repo: string;
  number: number;
  time: number;
  /** The ids in the markers of its issue or comment. */
  marked: string[];
  comment: unknown;
}

/** The step whose write this event reports, if it is an echo. Call it once for each event. */
export async function claimEcho(tx: Queries, event: EventEnvelope): Promise<string | null> {
  const from = forgeEvent(event);
  const report = from?.forge.echoes.includes(from.name) && reportOf(event, from.name, from.forge);
  if (!from || !report) return null;
  const { kind, repo, number, marked, time } = report;
  if (marked.length === 0 && (kind === "opened" || kind === "commented")) return null;

  const isPull = from.forge.numbersPullsApart ? from.name.startsWith("pull_request.") : null;
  const writes = await tx.$queryRaw<TrackerWrite[]>`
    SELECT * FROM tracker_writes
    WHERE tracker = ${from.tracker} AND (id = ANY(${marked}::text[])
      OR lower(repo) = lower(${repo}) AND issue_number = ${number}::bigint AND kind = ${kind}
        AND is_pull_request = coalesce(${isPull}::boolean, is_pull_request)
        AND last_sent_at > ${new Date(time - WINDOW_MS)})
    ORDER BY last_sent_at`;
  const write = writes.find((one) => sameName(one.account, String(event.attributes.sender)) && reports(report, one));
  if (!write) return null;
  if (kind === write.kind) await tx.trackerWrite.updateMany({ where: { id: write.id }, data: { echoed: true } });
  // A duplicate of the issue reports the same again.
  if (isListed(kind) && write.sends === 1) await strikeOut(tx, write.id, kind, listedIn(write, kind, report.names));
  return write.step_id;
}

function reportOf({ attributes, timestamp }: EventEnvelope, type: string, forge: ForgeKind): Report | null {
  const { repo_full_name: repo, issue_number, pull_number, issue_body, comment_body, comment_id } = attributes;
  const number = issue_number ?? pull_number;
  // A user's own type of this name can have other attributes.
  if (typeof repo !== "string" || typeof number !== "number" || !Number.isSafeInteger(number)) return null;
  const verb = type.slice(type.indexOf(".") + 1);
  const marked = markedWrites(String((verb === "commented" ? comment_body : issue_body) ?? ""));
  const about = { repo, number, marked, time: Date.parse(timestamp), comment: comment_id };
  return { ...about, ...changeOf(verb, attributes, forge) };
}

function changeOf(kind: string, attributes: JsonObject, forge: ForgeKind): Pick<Report, "kind" | "names"> {
  const { label, assignee, reviewer, team, milestone, changed } = attributes;
  const title = String(attributes.issue_title ?? attributes.pull_title);
  if (kind === "ready_for_review" || kind === "converted_to_draft")
    return { kind: "edited", names: [editOf("draft", title)] };
  if (kind !== "edited")
    return { kind, names: [label, assignee, reviewer, team, milestone].filter(Boolean).map(String) };
  const body = String(attributes.issue_body ?? attributes.pull_body);
  const texts: Record<string, string> = { title, body: forge.plainBody?.(body) ?? body };
  return { kind, names: [changed ?? []].flat().map((field) => editOf(String(field), texts[String(field)] ?? "")) };
}

function reports({ kind, names, repo, number, time, marked, comment }: Report, write: TrackerWrite): boolean {
  // While the reply is outstanding, or a duplicate may exist, the marker is all there is to go by.
  const unsure = write.result === null || write.sends > 1;
  const sameIssue = write.issue_number === number && sameName(write.repo, repo);
  const ourIssue = write.kind === "opened" && marked.includes(write.id) && (unsure || sameIssue);
  if (kind === "opened") return ourIssue;
  if (kind === "commented")
    return write.kind === kind && marked.includes(write.id) && (unsure || resultId(write) === comment);

  if (time <= write.first_sent_at.getTime() - WINDOW_MS || time >= write.last_sent_at.getTime() + WINDOW_MS)
    return false;
  if (write.kind !== kind && !(ourIssue && AT_CREATION.includes(kind))) return false;
  if (!isListed(kind)) return !write.echoed;
  const listed = listedIn(write, kind, names);
  return listed.length > 0 && missingFrom(listed, names).length === 0;
}

function isListed(kind: string): kind is ListedKind {
  return Object.hasOwn(LISTED_IN, kind);
}

/** The names in a record that an event answers for. One that does not say what was changed takes any one. */
function listedIn(write: TrackerWrite, kind: ListedKind, names: string[]): string[] {
  const waiting = write[LISTED_IN[kind]];
  return names.length > 0 ? foundIn(names, waiting) : waiting.slice(0, 1);
}
