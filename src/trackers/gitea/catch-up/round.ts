/**
 * One round for one owner. It rebuilds all that happened since the last, and leaves it to the router to recognise what
 * has come as a webhook too. The events and the new cursor are stored in one transaction.
 */

import { SECOND } from "../../../common/duration.ts";
import { chunksOf } from "../../../common/event-loop.ts";
import { editAlias } from "../../../language/events/identity.ts";
import { asJson } from "../../../store/database.ts";
import type { Watch } from "../../../store/generated/client.ts";
import type { Period } from "../../../store/receivers.ts";
import { addGaps } from "../../../store/watches.ts";
import type { CatchUpParts } from "../../client.ts";
import { collect } from "../../forges/dialect.ts";
import type { Tracker } from "../../kind.ts";
import { type ActivityView, readActivity } from "./activity.ts";
import { type Coverage, coverageOf, LONGEST_LOOK_BACK_MS, withCheckedStart } from "./coverage.ts";
import { envelopesOf, gapsOf, mapDelivery, withoutLostEchoes } from "./envelopes.ts";
import { readFeed } from "./feed.ts";
import { compareListing } from "./listing.ts";
import { ourHooks, readOwner } from "./owner.ts";
import { type ListedRepository, type Reader, type Rebuilt, repository, type Unrebuilt } from "./reader.ts";
import { followOwner, rewatch } from "./rewatch.ts";

/** The newest seconds are left to the next round, since their webhooks may be on their way. */
export const GRACE_MS = 5 * SECOND;
const REPOSITORIES_ON_A_PAGE = 50;

export interface RoundParts extends Pick<CatchUpParts, "db" | "catalogues" | "settings" | "log"> {
  tracker: Tracker;
  /** Null without a token. */
  reader: Reader | null;
  /** The first of this process. */
  isFirst: boolean;
  downtime: Period | null;
  unreadable: ActivityView["unreadable"];
}

/** Gives true when the round could not be finished, and has to be taken again soon. */
export async function catchUpOwner(parts: RoundParts, name: string, stored: Watch[]): Promise<boolean> {
  const { db, reader, settings } = parts;
  const tracker = parts.tracker.name;
  const all = { tracker, name: { in: stored.map((watch) => watch.name) } };
  const succeeded = { error: null, failing_since: null };
  const owner = reader && (await readOwner(reader, name));
  if (!reader || !owner) {
    // What has been read before keeps its cursor, and so is caught up once the token finds it again.
    if (reader && stored.some(({ listed_at }) => listed_at)) {
      throw new Error(
        `Gitea does not find ${name} any more. Check the token's rights, or run \`connect ${tracker} ${name} --remove\`.`,
      );
    }
    await db.watch.updateMany({ where: all, data: { ...succeeded, reachable: false, read_until: new Date() } });
    return false;
  }
  if (owner.name !== name) return followOwner(db, tracker, stored, name, owner.name).then(() => true);
  const watches: Watch[] = [];
  for (const watch of stored) watches.push(await withCheckedStart(db, watch, parts.log));
  const coverage = coverageOf(name, watches, reader.clock(), GRACE_MS);
  const { from, until, skew } = coverage;
  if (until < from) return true;

  const hooks = ourHooks(reader, parts.tracker, owner, settings.PUBLIC_URL);
  const feed = owner.isOrganisation ? await readFeed(reader, owner.path, from) : [];
  const listedAt = Math.max(...watches.map(({ listed_at }) => listed_at?.getTime() ?? 0));
  // On average a round reads one page of the list, however long that is.
  const pages = Math.ceil(
    (await db.watchedRepository.count({ where: { tracker, owner: name } })) / REPOSITORIES_ON_A_PAGE,
  );
  const lists =
    parts.isFirst ||
    !owner.isMember ||
    watches.some(({ listed_at, error }) => !listed_at || error) ||
    feed.some(({ op_type }) => op_type === "rename_repo" || op_type === "transfer_repo") ||
    Math.abs(until - listedAt) >= (pages - 1) * settings.CATCH_UP_SECONDS * SECOND;
  const repositories = lists ? await collect(reader.list(repository, `${owner.path}/repos`)) : [];
  const view = { tracker, reader, owner, coverage, repositories };
  if (lists && (await rewatch(db, view, hooks, watches))) return true;

  const findings = await readActivity({ ...view, feed, unreadable: parts.unreadable });
  const known = lists ? await db.watchedRepository.findMany({ where: { tracker, owner: name } }) : [];
  const checkPrereleases = parts.isFirst || pages > 1 || known.filter((row) => row.prerelease).length <= 3;
  const listing = await compareListing({ ...view, known, listedAt, checkPrereleases }, findings);
  findings.unrebuilt.push(...tooOld(name, watches, coverage));
  if (parts.downtime && !owner.isAdministrator)
    findings.unrebuilt.push(...unexplained(repositories, findings.active, coverage));

  const wanted: Rebuilt[] = [];
  for (const delivery of await withoutLostEchoes(db, findings.rebuilt, owner.login, skew)) {
    if (await hooks.wouldSend(delivery)) wanted.push(delivery);
  }
  const { eventTypes } = await parts.catalogues.latest();
  if (eventTypes.size === 0) throw new Error("Nothing has been synced yet. Run `activity-core sync`.");
  const sender = { tracker, eventTypes, skew };
  const envelopes = await envelopesOf({ ...findings, rebuilt: wanted }, sender);
  const gaps = await gapsOf(db, tracker, findings.unrebuilt, skew);
  const oldReleases = listing.oldReleases
    .flatMap((delivery) => mapDelivery(delivery, sender).envelopes)
    .filter(({ activity }) => activity);

  await db.$transaction(async (tx) => {
    for (const batch of chunksOf(oldReleases)) {
      await tx.eventAlias.createMany({
        data: batch.map(({ id, publisher }) => ({ id: editAlias(id), publisher })),
        skipDuplicates: true,
      });
    }
    for (const batch of chunksOf(envelopes)) {
      await tx.outboxEvent.createMany({ data: batch.map((envelope) => ({ envelope: asJson(envelope), chain: [] })) });
    }
    await listing.save(tx);
    await addGaps(tx, tracker, gaps, parts.log);
    const read_until = new Date(until);
    await tx.watch.updateMany({
      where: all,
      data: { ...succeeded, read_until, listed_at: lists ? read_until : undefined },
    });
  });
  return false;
}

function tooOld(repo: string, watches: Watch[], { until }: Coverage): Unrebuilt[] {
  const from = Math.min(...watches.map(({ read_until, since }) => (read_until ?? since).getTime()));
  const limit = until - LONGEST_LOOK_BACK_MS;
  return from < limit ? [{ repo, from, until: limit, what: "What happened over 30 days ago is not caught up." }] : [];
}

/** A push moves its repository's time of change, also when the feed hides it. */
function unexplained(repositories: ListedRepository[], active: Set<string>, coverage: Coverage): Unrebuilt[] {
  const what =
    "It was changed, and its feed shows nothing. That may have been a push by somebody who keeps their activity private, which only an administrator's token can see.";
  return repositories.flatMap(({ full_name: repo, updated_at, created_at }) => {
    const [from, until] = [coverage.fromOf(repo), Date.parse(updated_at)];
    const isUnexplained = until > from && Date.parse(created_at) < from && !active.has(repo);
    return isUnexplained ? [{ repo, from, until, what, unless: { type: "gitea.push" } }] : [];
  });
}
