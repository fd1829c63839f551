/** Whether a forge's webhooks send all that the event types take, as they may not after an upgrade. */

import { type Finding, ok, warning } from "../../common/finding.ts";
import type { Settings } from "../../config/settings.ts";
import type { EventType } from "../../language/event.ts";
import { causesOf } from "../../language/planning/scope-types.ts";
import { cancellingTypesOf } from "../../language/waits/cancellations.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { clientOf } from "../../trackers/configure.ts";
import { hookEvents } from "../../trackers/connect/hook-events.ts";
import type { Tracker } from "../../trackers/kind.ts";
import { trackerTimeoutMs } from "./attempt.ts";

/** A missing event is a warning only if an active definition depends on it. */
export async function checkSubscriptions(
  settings: Settings,
  tracker: Tracker,
  { db, catalogues }: CatalogueStore,
): Promise<Finding[]> {
  const { connector } = clientOf(tracker);
  if (!connector?.missingEvents) return [];
  const { definitions, eventTypes } = await catalogues.latest();
  const neededBy = (types: EventType[]): string[] => [
    ...new Set(types.flatMap((one) => tracker.kind.forge?.subscriptionsOf?.(one.type) ?? hookEvents(tracker, [one]))),
  ];
  const hook = {
    url: `${settings.PUBLIC_URL}/webhooks/${tracker.name}`,
    events: neededBy([...eventTypes.values()]).sort(),
  };
  const gaps = await connector.missingEvents(db, hook, { signal: AbortSignal.timeout(trackerTimeoutMs(settings)) });

  return gaps.map(({ owner, events, cure }) => {
    const waiting = [...definitions.values()].filter((definition) => {
      const names = [...causesOf(definition), ...cancellingTypesOf(definition.rules)];
      const needed = neededBy(names.flatMap((name) => eventTypes.get(name) ?? []));
      return definition.status === "active" && needed.some((event) => events.includes(event));
    });
    const fact = `The webhook of ${owner} is not subscribed to ${events.join(", ")}`;
    if (waiting.length === 0) return ok(`${fact}, which no active definition needs. ${cure}`);
    const others = waiting.length > 1 ? ` and ${waiting.length - 1} more` : "";
    return warning(`${fact}, so ${waiting[0]?.id}${others} will miss events. ${cure}`);
  });
}
