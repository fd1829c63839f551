import type { TrackerClient } from "../client.ts";
import { assembleClient } from "../forges/assemble.ts";
import type { Tracker } from "../kind.ts";
import { githubApi } from "./api.ts";
import { githubHooks } from "./connector.ts";
import { githubDialect } from "./forge.ts";

export { catchUpProgress, startCatchUp } from "./deliveries.ts";

export function createClient(tracker: Tracker): TrackerClient {
  const api = githubApi(tracker);
  return assembleClient(githubDialect(tracker, api), githubHooks(tracker, api));
}
