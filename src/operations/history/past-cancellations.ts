/** A replay starts waits in the past. The events that have cancelled them since were routed when no such wait was known. */
import { cancellingTypesOf } from "../../language/waits/cancellations.ts";
import { applyCancellations } from "../../routing/waits.ts";
import type { StoredCatalogue, StoredDefinition } from "../../store/catalogue.ts";
import { lock, type Queries } from "../../store/database.ts";
import { eventHistory } from "../../store/event-history.ts";
import { storedEventOf } from "../../store/events.ts";

/** `earliest` has the time of each definition's first cause. A cancellation that is known already changes nothing. */
export async function applyPastCancellations(
  tx: Queries,
  catalogue: StoredCatalogue,
  earliest: Map<StoredDefinition, number>,
): Promise<void> {
  for (const [definition, since] of earliest) {
    const types = cancellingTypesOf(definition.rules);
    if (types.length === 0) continue;
    // A router locks the waits of several definitions too, and in another order.
    await lock(tx, "router");
    const alone = { ...catalogue, definitions: new Map([[definition.id, definition]]) };
    for await (const rows of (await eventHistory(tx, types, new Date(since))).batches()) {
      await applyCancellations(tx, alone, rows.filter(({ attributes }) => attributes !== null).map(storedEventOf));
    }
  }
}
