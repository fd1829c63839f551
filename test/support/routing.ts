/** The turns of the router, and of the receiver that answers provisional events, for a test without a service. */
import { holdEvents, takeReleased } from "../../src/routing/held.ts";
import { beginRouting, routeEvents } from "../../src/routing/route.ts";
import { answer, takeDue } from "../../src/trackers/gitea/catch-up/provisional.ts";
import { createReader } from "../../src/trackers/gitea/catch-up/reader.ts";
import { trackerOf } from "./tracker.ts";

export function route({ db, store }, take) {
  return db.$transaction(async (tx) => routeEvents(tx, await beginRouting(tx, store.catalogues), await take(tx)));
}

export function giteaReader(GITEA_URL: string, GITEA_TOKEN: string) {
  return createReader(trackerOf("gitea", { GITEA_URL, GITEA_TOKEN }), () => AbortSignal.timeout(60_000));
}

/** Routes what webhooks have brought: envelopes, each with the time of its `arrival` if that was earlier. */
export async function routeWebhooks(stage, reader, envelopes) {
  const events = envelopes.map(({ arrival, ...envelope }) => ({ envelope, chain: [], received_at: arrival }));
  const passed = await route(stage, (tx) => holdEvents(tx, events));
  for (let rows = await takeDue(stage, "gitea"); rows.length > 0; rows = await takeDue(stage, "gitea")) {
    await answer(stage.services, reader, "gitea", rows);
  }
  const { stored, echoes, runs } = await route(stage, takeReleased);
  return { stored: passed.stored + stored, echoes: passed.echoes + echoes, runs: [...passed.runs, ...runs] };
}
