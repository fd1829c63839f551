/** What may have been missed while no receiver was running, and is not rebuilt by catch-up. */

import { groupBy } from "../../../common/group-by.ts";
import { causesOf } from "../../../language/planning/scope-types.ts";
import type { StoredCatalogue } from "../../../store/catalogue.ts";
import type { Period } from "../../../store/receivers.ts";
import { addGaps, type Gap, ownerOf } from "../../../store/watches.ts";
import type { CatchUpParts } from "../../client.ts";
import type { Tracker } from "../../kind.ts";
import { isProvisional } from "./envelopes.ts";

/**
 * The built-in types that are rebuilt in full, beside those with provisional events. A type of the user's own
 * is rebuilt only where it maps the same deliveries.
 */
const REBUILT = new Set(
  [
    "repo.created repo.deleted repo.renamed repo.transferred",
    "push branch.created branch.deleted tag.created tag.deleted release.published",
    "issue.opened issue.closed issue.reopened issue.commented",
    "pull_request.opened pull_request.closed pull_request.merged pull_request.reopened",
    "pull_request.ready_for_review pull_request.converted_to_draft pull_request.synchronized pull_request.reviewed",
  ].flatMap((line) => line.split(" ").map((name) => `gitea.${name}`)),
);

/** The types from Gitea that an active definition runs on. */
function awaitedTypes({ definitions, eventTypes }: StoredCatalogue): string[] {
  const active = [...definitions.values()].filter(({ status }) => status === "active");
  const isGiteas = (type: string): boolean =>
    eventTypes.get(type)?.mappings.some(({ source }) => source === "gitea") ?? false;
  return [...new Set(active.flatMap((definition) => causesOf(definition)))].filter(isGiteas).sort();
}

export async function reportDowntime(
  { db, catalogues, log }: CatchUpParts,
  { name: tracker, variables }: Tracker,
  period: Period,
): Promise<void> {
  const catalogue = await catalogues.latest();
  const awaited = awaitedTypes(catalogue);
  if (awaited.length === 0) return;
  const isRebuilt = (type: string): boolean => REBUILT.has(type) || isProvisional(catalogue.eventTypes.get(type));
  const others = awaited.filter((type) => !isRebuilt(type)).join(", ");
  const watches = await db.watch.findMany({ where: { tracker, since: { lt: period.until_at } } });
  const gaps: Gap[] = [];
  for (const [name, ofOwner] of groupBy(watches, (watch) => ownerOf(watch.name))) {
    const hidden = ofOwner.filter(({ reachable }) => !reachable).map((watch) => watch.name);
    const causes = [
      hidden.length > 0 &&
        `Any event of ${hidden.slice(0, 3).join(", ")}${hidden.length > 3 ? " and others" : ""} may be missing, since ${variables.url} and ${variables.token} are not set or do not find it.`,
      others && hidden.length < ofOwner.length && `Events of ${others} may be missing, since they cannot be rebuilt.`,
    ];
    for (const cause of causes) if (cause) gaps.push({ name, ...period, what: `No receiver was running. ${cause}` });
  }
  await addGaps(db, tracker, gaps, log);
}
