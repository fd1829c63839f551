/** A webhook of a project or a group. It is named by its path in the API. */
import * as z from "zod";
import { complaint } from "../http/failures.ts";
import type { Call } from "../sink.ts";
import type { GitLabApi } from "./api.ts";

export const hookReply = z.object({
  id: z.number(),
  url: z.string(),
  /** Anything else says that GitLab has paused or disabled it. */
  alert_status: z.string().default("executable"),
});

/** GitLab's other tests send a real push or issue of the project, which would count as an event. */
const TEST_TRIGGER = "resource_access_token";
export const TEST_LOG_TRIGGER = `${TEST_TRIGGER}_hooks`;

/**
 * A test that arrives also switches a disabled hook on again. Gives why it failed, or null where GitLab cannot send it:
 * in an older version, and for a group that has no commits yet.
 */
export async function testHook(api: GitLabApi, hook: string, { signal }: Call): Promise<{ failure: string } | null> {
  const path = `${hook}/test/${TEST_TRIGGER}_events`;
  const reply = await api.send({ method: "POST", path, tolerate: [400, 404, 422], signal });
  if (reply.status === 400 || reply.status === 404) return null;
  const failure = reply.status === 422 ? complaint(reply) : "";
  return /project with commits/.test(failure) ? null : { failure };
}
