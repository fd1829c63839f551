/** What `connect` needs of a forge. */
import * as z from "zod";
import { listOf, repositoryReply } from "../forges/replies.ts";
import type { Api } from "../http/api.ts";
import type { Call } from "../sink.ts";

export interface Finding {
  step: "rights" | "webhook" | "delivery";
  status: "ok" | "warning" | "failed";
  message: string;
}

export interface Hook {
  url: string;
  secret: string;
  /** Values of the forge's event header. */
  events: string[];
}

export interface SavedHook {
  /** In the forge's API. */
  path: string;
  /** Whose webhook it is. */
  owner: string;
  created: boolean;
  /** What it will not deliver, each with its cure. */
  warnings: string[];
}

/** Whose events are wanted. */
export interface Target {
  /** `owner` or `owner/name`. */
  name: string;
  owner: string;
  hooksPath: string;
  /** Some of its repositories, to try things on. None is archived. */
  samples: z.infer<typeof sampleReply>[];
}

export interface Connector {
  api: Api;
  /** The login that our writes carry, and whether a repository's `permissions` speak of it. */
  account(call: Call): Promise<{ login: string; isUser: boolean }>;
  /** For a target that is a user: where the webhooks are. Throws when the forge has none for us. */
  userHooksPath(owner: string, call: Call): Promise<string>;
  isOrganisation(owner: string, call: Call): Promise<boolean>;
  /** Sees to it that the target's events go to `hook.url`, through one webhook where that is possible. */
  saveHook(target: Target, hook: Hook, call: Call): Promise<SavedHook>;
  /**
   * Has the forge send a delivery that is no event, waits for `arrival`, and removes what it made for that. Null for a
   * webhook that the forge offers no way to try.
   */
  sendProbe<T>(target: Target, hook: Hook & SavedHook, arrival: () => Promise<T>, call: Call): Promise<T | null>;
  /** The likely reason why the probe did not arrive. */
  explainSilence(target: Target, hook: Hook & SavedHook, call: Call): Promise<string>;
}

export const sampleReply = repositoryReply.extend({
  empty: z.boolean().default(false),
  permissions: z.object({ admin: z.boolean(), push: z.boolean() }).default({ admin: true, push: true }),
});

export const hookReply = z.object({
  id: z.number(),
  events: listOf(z.string()),
  config: z.object({ url: z.string().default(""), insecure_ssl: z.union([z.string(), z.number()]).optional() }),
  branch_filter: z.string().optional(),
  authorization_header: z.string().optional(),
});
export type HookReply = z.infer<typeof hookReply>;
