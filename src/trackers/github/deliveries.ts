/** GitHub's own record of what it sent to a webhook. A hook is named by its path in the API. */

import * as z from "zod";
import { DAY, SECOND } from "../../common/duration.ts";
import type { Loop } from "../../common/loop.ts";
import type { Queries } from "../../store/database.ts";
import type { CatchUpParts, CatchUpProgress } from "../client.ts";
import type { Api } from "../http/api.ts";
import { pages } from "../http/pages.ts";
import type { Tracker } from "../kind.ts";
import { type DeliveryLog, redeliveryProgress, startRedeliveries } from "../redeliveries.ts";
import type { Call } from "../sink.ts";
import { type GitHubApi, githubApi } from "./api.ts";

export const APP_HOOK = "/app/hook";

/** These ids are larger than a number can hold. */
export const deliveryIdReply = z.union([z.number(), z.bigint()]).transform(String);

const attempt = z.object({
  id: deliveryIdReply,
  guid: z.string(),
  delivered_at: z.coerce.date(),
  status_code: z.number(),
  event: z.string(),
});

export function apiOfHook(github: GitHubApi, hook: string): Api {
  return hook === APP_HOOK && github.app ? github.app.api : github;
}

/** Empty when we are no App, or one without a webhook. */
export async function appHookUrl(github: GitHubApi, { signal }: Call): Promise<string> {
  const request = { path: `${APP_HOOK}/config`, tolerate: [404], signal };
  return (await github.app?.api.find(z.object({ url: z.string().optional() }), request))?.url ?? "";
}

/** For how long GitHub can send a delivery again. Enterprise Server keeps it longer. */
export function redeliveryWindowMs(apiUrl: string): number {
  return (apiUrl.endsWith("/api/v3") ? 7 : 3) * DAY;
}

export function deliveryLog(tracker: Tracker): DeliveryLog {
  const github = githubApi(tracker);
  return {
    apiUrl: github.server.url,
    windowMs: redeliveryWindowMs(github.server.url),
    // GitHub wants a second between writes.
    pace: { burst: 1, pauseMs: SECOND, perTurn: 100 },
    ownHook: {
      path: APP_HOOK,
      leadsHere: async (call) => (await appHookUrl(github, call)).endsWith(`/webhooks/${tracker.name}`),
    },

    /** GitHub's filter for failures leaves out time-outs, and would hide the attempts that made up for one. */
    async *attemptsSince({ path }, since, { deadline }) {
      const request = { path: `${path}/deliveries`, signal: deadline() };
      for await (const page of pages(apiOfHook(github, path), z.array(attempt), request)) {
        const recent = page.filter(({ delivered_at }) => delivered_at >= since);
        yield* recent.map(({ event, ...rest }) => ({ ...rest, isTest: event === "ping" }));
        if (recent.length < page.length) return;
        request.signal = deadline();
      }
    },

    async resend(hook, id, { signal }) {
      const path = `${hook}/deliveries/${id}/attempts`;
      await apiOfHook(github, hook).send({ method: "POST", path, tolerate: [400, 404, 422], signal });
    },
  };
}

export function startCatchUp(tracker: Tracker, parts: CatchUpParts): Loop {
  const { appId, token } = tracker.values;
  return startRedeliveries(tracker, parts, () => (appId || token ? deliveryLog(tracker) : null));
}

export function catchUpProgress(db: Queries, tracker: string): Promise<CatchUpProgress | null> {
  return redeliveryProgress(db, tracker, "GitHub");
}
