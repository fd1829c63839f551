import { missing, type TrackerClient, tokenOf, urlOf } from "../client.ts";
import type { Tracker } from "../kind.ts";
import { createIssueCoreRestSink } from "./sink.ts";

export function createClient(tracker: Tracker): TrackerClient {
  const { variables } = tracker;
  const url = urlOf(tracker) ?? missing(tracker, "url", "the address of the REST tracker");
  const token = tokenOf(tracker);
  return {
    sink: createIssueCoreRestSink(tracker, url, token),

    /** The contract has no request that only checks a token, so this reads an issue that cannot exist. */
    async diagnose(_repo, { signal }) {
      const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
      const { status } = await fetch(`${url}/issues/0`, { headers, redirect: "manual", signal });
      if (status === 401 || status === 403)
        return [{ status: "failed", message: `It answers ${status}. Check ${variables.token}.` }];
      if (status >= 500 && status !== 501)
        return [{ status: "failed", message: `It answers ${status}. See its log, and check ${variables.url}.` }];
      return [{ status: "ok", message: `${url} answers, and does not refuse the token.` }];
    },
  };
}
