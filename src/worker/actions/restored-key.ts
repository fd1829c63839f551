/** A key's record may be behind what the tracker holds, or be lost. Its issue's markers say what is missing. */

import { digest } from "../../common/json.ts";
import { anchorOf, keyIdOf, repositoryIdOf } from "../../engine/steps.ts";
import type { FoundIssue } from "../../store/generated/client.ts";
import { type KeyNote, noteIn, noteMarker } from "../../trackers/keyed/note.ts";
import { asLastCause, type KeyCause, leadOver, liesAfter } from "../../trackers/keyed/order.ts";
import { timesSeen } from "../../trackers/keyed/text.ts";
import { markerOf } from "../../trackers/ledger/marker.ts";
import { latestRestore } from "../../trackers/ledger/restores.ts";
import { issueWriteId } from "../../trackers/ledger/writer.ts";
import type { Issue } from "../../trackers/sink.ts";
import type { KeyedStep, StoredKey } from "./anchored-key.ts";

/** Forges give their times in whole seconds. */
const ROUNDING_MS = 1000;

/**
 * What an issue carries of its key: the id, and on a forge also an id that outlasts the repository's rename, and the
 * note. A renamed definition adds an id made from its present name, since only the ledger knows its lineage.
 */
export function keyMarkers({ writer, attempt, loaded, input }: KeyedStep, key: StoredKey, note: KeyNote): string[] {
  const { lineage, tracker } = attempt.step;
  if (!writer.forge) return [markerOf(key.id)];
  const idUnder = (name: string): string =>
    key.anchor
      ? digest(anchorOf(name, tracker, repositoryIdOf(key.anchor), input.key))
      : keyIdOf(name, tracker, input.repo, input.key);
  const ids = new Set([key.id, idUnder(lineage), idUnder(loaded.definition.id)]);
  return [...[...ids].map(markerOf), noteMarker(note)];
}

export interface RestoredKey {
  /** With the issue that it had when the step's cause came. */
  key: StoredKey;
  /** The issue that this very step made before the ledger lost it. */
  own?: FoundIssue;
  /** The key's issue, if only a search knows of it. */
  found?: FoundIssue;
}

export async function restoredKey(step: KeyedStep, stored: StoredKey): Promise<RestoredKey> {
  const { attempt, writer, input } = step;
  const ownId = issueWriteId(attempt.step.id);
  const issues = await writer.forgotten(input.repo, (names) => [ownId, ...idsOfKey(step, stored, names)]);
  const own = issues.find(({ marker }) => marker === ownId);
  // A step that made an issue before must see what it saw then, and will find its own issue when it goes to write.
  const newest = issues.findLast((issue) => issue.number < (own?.number ?? Infinity) && isLater(issue, stored));
  if (!newest) return { key: stored, own, found: issues.find(({ number }) => number === stored.issue_number) };
  const issue = { task_id: null, issue_repo: null, issue_number: newest.number, issue_created_at: newest.created_at };
  return { key: { ...stored, ...issue, state: "open", count: 1 }, own, found: newest };
}

/** Each id that the key may have had, under any name of its definition and of its repository. */
function idsOfKey({ attempt, loaded, input }: KeyedStep, { anchor }: StoredKey, formerNames: string[]): string[] {
  const { lineage, tracker } = attempt.step;
  const { repo, key } = input;
  return [...new Set([lineage, loaded.definition.id, ...loaded.definition.renamed_from])].flatMap((name) => [
    ...[repo, ...formerNames].map((one) => keyIdOf(name, tracker, one, key)),
    ...(anchor ? [digest(anchorOf(name, tracker, repositoryIdOf(anchor), key))] : []),
  ]);
}

/** Numbers do not compare once an issue has been transferred, or a new repository has taken the name. */
function isLater({ number, created_at }: FoundIssue, key: StoredKey): boolean {
  if (key.issue_number === null) return true;
  const after = Date.parse(created_at) - Date.parse(key.issue_created_at ?? "");
  return after > 0 || (after === 0 && !key.issue_repo && number > key.issue_number);
}

/** The record with what its issue knows and it does not. */
export function caughtUp(key: StoredKey, issue: Issue, cause: KeyCause): StoredKey {
  const note = noteIn(issue.body);
  const counted = { ...key, count: Math.max(key.count, timesSeen(issue.body)) };
  // Nothing says who closed it. Were it taken for dismissed, new trouble could go unreported.
  if (!note) return key.task_id === null && issue.state === "closed" ? { ...counted, state: "cleared" } : counted;

  const now = new Date();
  const lead = liesAfter(note, now) ? 0 : leadOver(key, note, now);
  // A note whose cause happened after this step's cause was received must also have been stored after it.
  const causeOrder = liesAfter(note, cause.receivedAt) ? cause.causeOrder + 1n : 0n;
  const placed: StoredKey = lead > 0 ? { ...counted, ...asLastCause(note, causeOrder), state: "open" } : counted;
  const resolved = lead >= 0 && note.state === "resolved" && issue.state === "closed" && placed.state === "open";
  return resolved ? { ...placed, state: "resolved", resolved_at: note.beganAt } : placed;
}

/** For an issue without a note: whether it was opened or closed after this cause, in a time that the ledger has lost. */
export async function isOutdated(step: KeyedStep, restored: RestoredKey, issue: Issue, now: Date): Promise<boolean> {
  const { own, found } = restored;
  if (own) return issue.number >= own.number;
  if (noteIn(issue.body)) return false;
  const closed = issue.state === "closed";
  const movedOn = closed ? Date.parse(issue.updated_at) + ROUNDING_MS : Date.parse(issue.created_at);
  if (!(now.getTime() < movedOn)) return false;
  // An open issue is left to a late cause unless a restore was recorded: it may only be that its sender's clock is slow.
  const lostUntil = closed && found ? found.found_at : (await latestRestore(step.services.db))?.restored_at;
  return lostUntil !== undefined && now < lostUntil;
}
