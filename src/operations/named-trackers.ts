/** What a start and `doctor` check, and a start records, about the trackers that the operator has named. */
import { UserError } from "../common/errors.ts";
import type { Settings } from "../config/settings.ts";
import { variableOf } from "../config/trackers.ts";
import type { EventType } from "../language/event.ts";
import type { Queries } from "../store/database.ts";
import { otherKindInUse, recordNamedTrackers } from "../store/named-trackers.ts";
import type { Tracker } from "../trackers/kind.ts";

const namedIn = ({ trackers }: Settings): Tracker[] => trackers.filter(({ name, kind }) => name !== kind.name);

/** Stored rows say only the name. Under another kind, its issues' numbers and its events would be misread. */
export async function refuseChangedKinds(db: Queries, settings: Settings): Promise<void> {
  for (const { name, kind } of namedIn(settings)) {
    const former = await otherKindInUse(db, name, kind.name);
    if (!former) continue;
    const fault = `${variableOf(name, "KIND")} is ${kind.name}, but what is stored for "${name}" is of the kind ${former}.`;
    throw new UserError(`${fault} Set it back, or give the new tracker another name.`, "invalid");
  }
}

export async function recordTrackers(db: Queries, settings: Settings, isReceiver: boolean): Promise<void> {
  await refuseChangedKinds(db, settings);
  const named = namedIn(settings).map(({ name, kind }) => ({ name, kind: kind.name }));
  await recordNamedTrackers(db, named, isReceiver);
}

/** A forge and a source of one name would share a route and a secret. */
export function refuseTakenRoutes(settings: Settings, eventTypes: ReadonlyMap<string, EventType>): void {
  for (const { name, kind } of namedIn(settings).filter(({ kind }) => kind.forge)) {
    const isNamesake = ({ source }: { source: string }): boolean => variableOf(source, "") === variableOf(name, "");
    const type = [...eventTypes.values()].find(({ mappings }) => mappings.some(isNamesake));
    if (!type) continue;
    const cure = `Give the tracker another name. A mapping takes its deliveries with "source: ${kind.name}".`;
    throw new UserError(`ISSUE_SINK: "${name}" is also the source of the event type ${type.type}. ${cure}`, "invalid");
  }
}
