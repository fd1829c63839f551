/** What the parts of catch-up share when they read Gitea's or Forgejo's API. */
import * as z from "zod";
import type { Query } from "../../http/url.ts";
import { createGiteaApi, type GiteaAccess, giteaPager } from "../api.ts";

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
export type Repository = z.infer<typeof repository>;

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
  payload: { repository: Pick<Repository, "full_name">; sender?: { login: string } | null; [key: string]: unknown };
  /** The payloads of changes just before, which may have been one request with this one. */
  includes?: object[];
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

export interface Reader {
  /** Null for a 404, and for a status in `tolerate`. */
  find<Value>(schema: z.ZodType<Value>, path: string, query?: Query, tolerate?: number[]): Promise<Value | null>;
  /** Empty for a 404, and for a status in `tolerate`. */
  list<Item>(item: z.ZodType<Item>, path: string, query?: Query, tolerate?: number[]): AsyncIterable<Item>;
  /** The forge's time at its last reply, to the second, and how far that was ahead of ours. */
  clock(): { now: number; ahead: number };
}

/** Each request has a deadline of its own, so that a list may have any number of pages. */
export function createReader(access: GiteaAccess, deadline: () => AbortSignal): Reader {
  const api = createGiteaApi(access);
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
    async find(schema, path, query, tolerate = []) {
      const request = { path, query, tolerate: [404, ...tolerate], signal };
      const reply = await send(request);
      return reply.status < 300 ? api.parse(schema, request, reply) : null;
    },
    list: (item, path, query, tolerate = []) => pager(item, { path, query, tolerate: [404, ...tolerate], signal }),
    clock: () => clock,
  };
}
