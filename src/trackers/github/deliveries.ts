/** GitHub's own record of what it sent to a webhook. */
import * as z from "zod";
import { DAY } from "../../language/duration.ts";
import type { Api } from "../http/api.ts";
import type { Call } from "../sink.ts";
import { createGitHubApi, type GitHubAccess, type GitHubApi, pages } from "./api.ts";

export const APP_HOOK = "/app/hook";

/** These ids are larger than a number can hold. */
export const deliveryId = z.union([z.number(), z.bigint()]).transform(String);

const attempt = z.object({
  id: deliveryId,
  guid: z.string(),
  delivered_at: z.coerce.date(),
  status_code: z.number(),
  event: z.string(),
});
export type DeliveryAttempt = z.infer<typeof attempt>;

/** A hook is named by its path in the API. */
export interface DeliveryRecord {
  apiUrl: string;
  /** For how long GitHub can send a delivery again. */
  windowMs: number;
  /** Whether we are an App whose webhook leads to a service like this one. */
  hasAppHook(): Promise<boolean>;
  /** Newest first. */
  attempts(hook: string, since: Date): AsyncGenerator<DeliveryAttempt>;
  /** Does nothing when GitHub no longer has it. */
  redeliver(hook: string, id: string): Promise<void>;
}

export function apiOfHook(github: GitHubApi, hook: string): Api {
  return hook === APP_HOOK && github.app ? github.app.api : github;
}

/** Empty when we are no App, or one without a webhook. */
export async function appHookUrl(github: GitHubApi, { signal }: Call): Promise<string> {
  const request = { path: `${APP_HOOK}/config`, tolerate: [404], signal };
  return (await github.app?.api.find(z.object({ url: z.string().optional() }), request))?.url ?? "";
}

/** Each call is given the deadline that `signal` returns. */
export function githubDeliveries(access: GitHubAccess, signal: () => AbortSignal): DeliveryRecord {
  const github = createGitHubApi(access);
  return {
    apiUrl: access.url,
    windowMs: (access.url.endsWith("/api/v3") ? 7 : 3) * DAY,

    hasAppHook: async () => (await appHookUrl(github, { signal: signal() })).endsWith("/webhooks/github"),

    // Its filter for failures leaves out time-outs, and would hide the attempts that made up for a failure.
    async *attempts(hook, since) {
      const request = { path: `${hook}/deliveries`, signal: signal() };
      for await (const page of pages(apiOfHook(github, hook), z.array(attempt), request)) {
        const recent = page.filter(({ delivered_at }) => delivered_at >= since);
        yield* recent;
        if (recent.length < page.length) return;
        request.signal = signal();
      }
    },

    async redeliver(hook, id) {
      const path = `${hook}/deliveries/${id}/attempts`;
      await apiOfHook(github, hook).send({ method: "POST", path, tolerate: [400, 404, 422], signal: signal() });
    },
  };
}
