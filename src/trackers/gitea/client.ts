import type { TrackerClient } from "../client.ts";
import { assembleClient } from "../forges/assemble.ts";
import type { Tracker } from "../kind.ts";
import { createGiteaApi } from "./api.ts";
import { giteaHooks } from "./connector.ts";
import { giteaDialect } from "./forge.ts";

export { catchUpProgress, startCatchUp } from "./catch-up/service.ts";

export function createClient(tracker: Tracker): TrackerClient {
  const api = createGiteaApi(tracker);
  return assembleClient(
    giteaDialect(tracker, api),
    giteaHooks(tracker.name, api, createGiteaApi(tracker, "/api/packages")),
  );
}
