/**
 * A ledger that was lost, or put back to an earlier time, lacks issues that the tracker has, and nothing in it need say
 * so. Their markers depend only on their cause and their key. So before a worker relies on the ledger for a repository,
 * it lists the issues that we have made there since the last one that the ledger knows. That is usually one request.
 */

import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { HOUR } from "../../common/duration.ts";
import { chunksOf } from "../../common/event-loop.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import type { Attempt } from "../../engine/attempt.ts";
import { StepWait } from "../../engine/step-errors.ts";
import type { Database } from "../../store/database.ts";
import type { Forge } from "../forge.ts";
import { onRefusal } from "../refusals.ts";
import type { Issue, IssueSink } from "../sink.ts";
import { isClosedDuplicate } from "./duplicates.ts";
import { inLine } from "./line.ts";
import { pageByPage, type Reading } from "./lookup.ts";
import { ANY_MARKER, markedWrites } from "./marker.ts";

/** A whole machine can be put back, with this process in it. */
const SEARCH_HOLDS_MS = HOUR;
/** How long a step stays in its worker while another searches its repository. */
const STAY_MS = 3000;
const MAX_GUESSED_NAMES = 200;
const BATCH = 1000;

/** A repository, in lower case. */
type RepoKey = { tracker: string; repo: string };

/** What this process has searched, with the former names that are known of each, and what it is searching. */
const searchesOf = memoizeWeakly((_db: Database) => ({
  done: new LRUCache<string, { at: number; formerNames: string[] }>({ max: 20_000 }),
  running: new Set<string>(),
}));

/** Gives the repository's former names. A failover or a recovery starts Postgres anew, and so calls for a new search. */
export async function searchOnce(attempt: Attempt, forge: Forge, key: RepoKey): Promise<string[]> {
  const { db } = attempt.ledger;
  const { done, running } = searchesOf(db);
  const [database] = await db.$queryRaw<{ life: string }[]>`
    SELECT concat(pg_postmaster_start_time(), ' ', (SELECT max(seq) FROM restores)) AS life`;
  const name = `${database?.life} ${key.tracker} ${key.repo}`;
  for (const giveUpAt = Date.now() + STAY_MS; running.has(name); await sleep(50)) {
    if (Date.now() > giveUpAt) throw new StepWait({ kind: "search", key: key.repo });
  }
  const last = done.get(name);
  if (last && Math.abs(Date.now() - last.at) < SEARCH_HOLDS_MS) return last.formerNames;

  running.add(name);
  const formerNames = await search(attempt, forge, key).finally(() => running.delete(name));
  if (formerNames) done.set(name, { at: Date.now(), formerNames });
  return formerNames ?? [];
}

async function search(attempt: Attempt, forge: Forge, key: RepoKey): Promise<string[] | null> {
  const { db } = attempt.ledger;
  const searched_at = new Date();
  const earlier = await db.searchedRepo.findUnique({ where: { tracker_repo: key } });
  const since = earlier ? await knownUntil(db, key, earlier.searched_at) : new Date(0);
  const issues = await readWholeList(attempt, forge, (reading) =>
    forge.findIssues(key.repo, { ...reading, marker: ANY_MARKER, since }),
  );
  if (!issues) return null;

  const unknown: Issue[] = [];
  for (const batch of chunksOf(issues, BATCH)) {
    unknown.push(...(await keepUnknown(db, key, batch)));
    await attempt.renew();
  }
  const names = [...(earlier?.former_names ?? []), ...(await guessFormerNames(attempt, forge, unknown))];
  const data = { searched_at, former_names: [...new Set(names.map((one) => one.toLowerCase()))] };
  await db.searchedRepo.createMany({ data: { ...key, ...data }, skipDuplicates: true });
  await db.searchedRepo.updateMany({ where: key, data });
  return data.former_names;
}

/** Each issue is made after a search, so what the ledger lacks is later than its newest issue and its last search. */
async function knownUntil(db: Database, { tracker, repo }: RepoKey, searchedAt: Date): Promise<Date> {
  const [newest] = await db.$queryRaw<{ first_sent_at: Date }[]>`
    SELECT first_sent_at FROM tracker_writes
    WHERE lower(repo) = ${repo} AND tracker = ${tracker} AND kind = 'opened' AND issue_number IS NOT NULL
    ORDER BY issue_number DESC LIMIT 1`;
  const times = [searchedAt, newest?.first_sent_at ?? searchedAt].map(Number);
  // A clock that was ahead proves nothing.
  return new Date(Math.max(0, ...times.filter((time) => time <= Date.now())));
}

/** Stores the issues that neither the ledger nor an earlier search knows, and gives those. */
async function keepUnknown(db: Database, key: RepoKey, issues: Issue[]): Promise<Issue[]> {
  const ids = { in: issues.flatMap(({ body }) => markedWrites(body)) };
  const writes = await db.trackerWrite.findMany({ where: { id: ids }, select: { id: true } });
  const known = new Set(writes.map(({ id }) => id));
  const unknown = issues.filter(
    ({ body }) => !isClosedDuplicate(body) && !markedWrites(body).some((id) => known.has(id)),
  );
  const found_at = new Date();
  await db.foundIssue.createMany({
    skipDuplicates: true,
    data: unknown.flatMap(({ body, number, url, created_at }) =>
      markedWrites(body).map((marker) => ({ ...key, marker, number, url, created_at, found_at })),
    ),
  });
  return unknown;
}

/**
 * An issue with just two ids has its key only under the name that the repository had then. The forge may remember that
 * name, and the issue may mention it. A wrong guess does no harm, since it gives an id that no issue has.
 */
async function guessFormerNames(attempt: Attempt, forge: Forge, issues: Issue[]): Promise<string[]> {
  const byNameOnly = issues.filter(({ body }) => markedWrites(body).length === 2);
  const [oldest] = byNameOnly;
  if (!oldest) return [];
  const since = new Date(oldest.created_at);
  const told = await readWholeList(attempt, forge, (reading) => forge.formerNames(oldest.repo, { ...reading, since }));
  const mentioned = new Set(byNameOnly.toReversed().flatMap(namesIn));
  return [oldest.repo, ...(told ?? []), ...[...mentioned].slice(0, MAX_GUESSED_NAMES)];
}

/** The repositories that it names, by themselves or in a link to its own forge. */
function namesIn({ title, body, url, repo }: Issue): string[] {
  const forgeUrl = url.slice(0, url.lastIndexOf(`${repo}/`));
  const text = `${title} ${body}`.replaceAll(forgeUrl || " ", " ");
  return text.match(/(?<![\w./-])[\w.-]{1,100}\/[\w.-]{0,99}[\w-]/g) ?? [];
}

/** Reads a list of any length. Null when the tracker refuses, which the write that follows reports better. */
export function readWholeList<Found>(
  attempt: Attempt,
  sink: IssueSink,
  read: (reading: Reading) => Promise<Found>,
): Promise<Found | null> {
  const readAll = (): Promise<Found> => pageByPage(attempt.ledger.timeoutMs, read, () => attempt.renew());
  return inLine(attempt, sink, readAll).catch(onRefusal(() => null));
}
