import type { TrackerClient } from "../client.ts";
import type { Forge } from "../forge.ts";
import { linkingOthers, rememberAccount } from "../forges/assemble.ts";
import type { Tracker } from "../kind.ts";
import type { Call } from "../sink.ts";
import { gitlabApi } from "./api.ts";
import { gitlabCode } from "./code.ts";
import { diagnose, gitlabConnector } from "./connector.ts";
import { createIds } from "./ids.ts";
import { gitlabLinks } from "./links.ts";
import { gitlabLists } from "./lists.ts";
import { gitlabProjects } from "./projects.ts";
import { userReply } from "./replies.ts";
import { gitlabReviews } from "./reviews.ts";
import { gitlabWrites } from "./writes.ts";

export { catchUpProgress, startCatchUp } from "./deliveries.ts";

/** GitLab takes a mebibyte, which this stays below in any script and with every break that it can need. */
const MAX_BODY = 170_000;
/** GitLab.com takes 60 comments a minute. A self-managed server has far higher limits, or none. */
const HOSTED = "gitlab.com";

export function createClient(tracker: Tracker): TrackerClient {
  const { name, settleMs = 120_000 } = tracker;
  const api = gitlabApi(tracker);
  const ids = createIds(api);
  const ping = async ({ signal }: Call): Promise<string> =>
    (await api.read(userReply, { path: "/user", signal })).username;
  const account = rememberAccount(ping);
  const projects = gitlabProjects(api, ids);
  const forge: Forge = {
    name,
    limits: { title: 255, body: MAX_BODY },
    settleMs,
    writeGapMs: new URL(api.webUrl).hostname === HOSTED ? 1000 : 0,
    account,
    ping,
    formerNames: async () => [],
    ...gitlabWrites(api, ids),
    ...gitlabLists(api, ids, account),
    ...linkingOthers(gitlabLinks(api)),
    ...gitlabReviews(api, ids),
    ...projects,
    ...gitlabCode(api, projects.getRepository),
  };
  return {
    sink: forge,
    forge,
    connector: gitlabConnector(tracker, api, account),
    diagnose: (repo, call) => diagnose(tracker, api, account, repo, call),
  };
}
