/** What the parts of catch-up share when they read Gitea's or Forgejo's API. */

import * as z from "zod";
import type { Query } from "../../http/url.ts";
import type { Tracker } from "../../kind.ts";
import { createGiteaApi, giteaPager } from "../api.ts";

/** For `pMap`: how many requests are under way at once. */
export const AT_ONCE = { concurrency: 4 };

/** Loose, because a reply goes into a rebuilt payload whole, for any mapping to read. */
export const account = z.looseObject({ id: z.number(), login: z.string() });
export const time = z.iso.datetime({ offset: true });
export const repository = z.looseObject({
  id: z.number(),
  name: z.string(),
  full_name: z.string(),
  html_url: z.string(),
  private: z.boolean(),
  created_at: time,
  updated_at: time,
  release_counter: z.number().default(0),
});
export type ListedRepository = z.infer<typeof repository>;
export const release = z.looseObject({
  id: z.number(),
  tag_name: z.string(),
  draft: z.boolean(),
  prerelease: z.boolean(),
  /** When the draft was last saved, or the time of the tag's commit. */
  created_at: time,
  author: account.nullish(),
});

/** A delivery as the forge would have sent it. */
export interface Rebuilt {
  /** By the forge's clock, in milliseconds. */
  at: number;
  /** Orders those of one second. */
  rank: number;
  /** The value of the event header. */
  event: string;
  /** What a hook has to subscribe to, where that is not `event`. */
  subscription?: string;
  /** In full, for a hook's branch filter to judge. */
  ref?: string;
  payload: {
    repository: Pick<ListedRepository, "full_name">;
    sender?: { login: string } | null;
    [key: string]: unknown;
  };
}

/** Something happened, or may have, and the API does not give enough to rebuild it. */
export interface Unrebuilt {
  repo: string;
  from: number;
  until: number;
  what: string;
  /** Nothing was missed if a webhook has brought such an event. */
  unless?: { type: string; attributes?: object };
}

export interface Findings {
  rebuilt: Rebuilt[];
  unrebuilt: Unrebuilt[];
}

export type Reader = ReturnType<typeof createReader>;

/** Each request has a deadline of its own, so that a list may have any number of pages. */
export function createReader(tracker: Tracker, deadline: () => AbortSignal) {
  const api = createGiteaApi(tracker);
  let clock = { now: Date.now(), ahead: 0 };
  const send: typeof api.send = async (request) => {
    const reply = await api.send({ ...request, signal: deadline() });
    const now = Date.parse(reply.headers.get("date") ?? "") || Date.now();
    clock = { now, ahead: now - Date.now() };
    return reply;
  };
  const pager = giteaPager({ ...api, send });
  const signal = new AbortController().signal;
  return {
    /** Null for a 404, and for a status in `tolerate`. */
    async find<Value>(schema: z.ZodType<Value>, path: string, query?: Query, tolerate: number[] = []) {
      const request = { path, query, tolerate: [404, ...tolerate], signal };
      const reply = await send(request);
      return reply.status < 300 ? api.parse(schema, request, reply) : null;
    },
    /** Empty for a 404, and for a status in `tolerate`. */
    list: <Item>(item: z.ZodType<Item>, path: string, query?: Query, tolerate: number[] = []) =>
      pager(item, { path, query, tolerate: [404, ...tolerate], signal }),
    /** The forge's time at its last reply, to the second, and how far that was ahead of ours. */
    clock: () => clock,
  };
}
