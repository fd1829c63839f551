/** GitLab's log of what it sent to a webhook. It has that since 17.3, and can resend from it since 17.4. */
import * as z from "zod";
import { DAY, MINUTE, SECOND } from "../../common/duration.ts";
import type { Loop } from "../../common/loop.ts";
import type { Queries } from "../../store/database.ts";
import type { WatchedHook } from "../../store/generated/client.ts";
import { addGaps } from "../../store/watches.ts";
import type { CatchUpParts, CatchUpProgress } from "../client.ts";
import { pages } from "../http/pages.ts";
import type { Tracker } from "../kind.ts";
import {
  type DeliveryAttempt,
  type DeliveryLog,
  type RedeliveryParts,
  redeliveryProgress,
  startRedeliveries,
} from "../redeliveries.ts";
import { type GitLabApi, gitlabApi } from "./api.ts";
import { hookReply, TEST_LOG_TRIGGER, testHook } from "./hooks.ts";

const PAGE_SIZE = 20;
/** After so many failures in a row GitLab pauses a hook, for at least a minute. */
const PAUSED_AFTER = 4;
const PAUSED =
  "GitLab pauses a webhook after four failures in a row, unless its administrator has turned that off. It keeps nothing of what happens meanwhile.";

const attemptReply = z
  .object({
    id: z.number(),
    trigger: z.string(),
    request_headers: z
      .object({ "Idempotency-Key": z.string().optional(), "X-Gitlab-Event-UUID": z.string().optional() })
      .prefault({}),
    /** A number, or `internal error` where there was no answer. */
    response_status: z.coerce.string(),
    /** Older versions leave it out, so that their whole log is read each time. */
    created_at: z.coerce.date().default(() => new Date()),
  })
  .transform(
    ({ id, trigger, request_headers: headers, response_status, created_at }): DeliveryAttempt => ({
      id: String(id),
      guid: headers["Idempotency-Key"] ?? headers["X-Gitlab-Event-UUID"] ?? String(id),
      delivered_at: created_at,
      status_code: Number(response_status) || 0,
      isTest: trigger === TEST_LOG_TRIGGER,
    }),
  );

export function deliveryLog(tracker: Tracker): DeliveryLog {
  const api = gitlabApi(tracker);
  return {
    apiUrl: api.server.url,
    windowMs: 7 * DAY,
    // GitLab resends five a minute.
    pace: { burst: 5, pauseMs: MINUTE + SECOND, perTurn: 20 },

    /** Also switches a paused hook on again, since that resends nothing, and reports the time that it was off. */
    async *attemptsSince(hook, since, parts) {
      const { path } = hook;
      const { alert_status } = await api.read(hookReply, { path, signal: parts.deadline() });
      const isPaused = alert_status !== "executable";
      const attempts = await readLog(api, path, since, parts);
      if (isPaused) await testHook(api, path, { signal: parts.deadline() });
      await reportPauses(hook, attempts.toReversed(), isPaused, parts);
      yield* attempts;
    },

    async resend(hook, id, { signal }) {
      // 422 says that the delivery has failed again.
      await api.send({ method: "POST", path: `${hook}/events/${id}/resend`, tolerate: [404, 422], signal });
    },
  };
}

/** Newest first. GitLab's filter for failures leaves out those without an answer. */
async function readLog(
  api: GitLabApi,
  hook: string,
  since: Date,
  { deadline }: RedeliveryParts,
): Promise<DeliveryAttempt[]> {
  const attempts: DeliveryAttempt[] = [];
  const request = { path: `${hook}/events`, signal: deadline() };
  for await (const page of pages(api, z.array(attemptReply), request, PAGE_SIZE)) {
    attempts.push(...page.filter(({ delivered_at }) => delivered_at >= since));
    if (page.some(({ delivered_at }) => delivered_at < since)) break;
    request.signal = deadline();
  }
  return attempts;
}

/** `attempts` are oldest first. A pause that is over shows as failures in a row, with a silence after them. */
async function reportPauses(
  hook: WatchedHook,
  attempts: DeliveryAttempt[],
  isPaused: boolean,
  { db, log }: RedeliveryParts,
): Promise<void> {
  const periods: { from_at: Date; until_at: Date }[] = [];
  let failures = 0;
  for (const [index, { status_code, delivered_at }] of attempts.entries()) {
    failures = status_code >= 200 && status_code < 400 ? 0 : failures + 1;
    const until_at = attempts[index + 1]?.delivered_at ?? new Date();
    const isSilent = failures >= PAUSED_AFTER && until_at.getTime() - delivered_at.getTime() >= MINUTE;
    if (!isSilent && !(isPaused && index === attempts.length - 1)) continue;
    const last = periods.at(-1);
    if (last?.until_at === delivered_at) last.until_at = until_at;
    else periods.push({ from_at: delivered_at, until_at });
  }
  if (isPaused && attempts.length === 0) periods.push({ from_at: hook.read_until, until_at: new Date() });
  const gaps = periods.map((period) => ({ ...period, name: hook.name ?? hook.path, what: PAUSED }));
  await addGaps(db, hook.tracker, gaps, log);
}

export function startCatchUp(tracker: Tracker, parts: CatchUpParts): Loop {
  const { url, token } = tracker.values;
  return startRedeliveries(tracker, parts, () => (url && token ? deliveryLog(tracker) : null));
}

export function catchUpProgress(db: Queries, tracker: string): Promise<CatchUpProgress | null> {
  return redeliveryProgress(db, tracker, "GitLab");
}
