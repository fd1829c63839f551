import type { ValueType } from "../../language/event.ts";
import { objectOf, STRING, TIMESTAMP } from "../../language/expressions/types.ts";

/** An entry of a feed, in any of the formats. The texts are plain, and empty where the entry has none. */
export type FeedItem = { id: string; title: string; url: string; published_at: string | null; summary: string };

export const FEED_ITEM = objectOf({
  id: STRING,
  title: STRING,
  url: STRING,
  published_at: TIMESTAMP,
  summary: STRING,
} satisfies Record<keyof FeedItem, ValueType>);
