/** The service fetches an address again and again, and each identity that it has not seen before is an event. */
import * as z from "zod";
import { digest } from "../../common/json.ts";
import { parseReply } from "../../context/http/reply.ts";
import { checkRequest, connectionTitle, requestKeys } from "../../context/http/request.ts";
import { duration, filled } from "../../language/definitions/schema.ts";
import type { EventSourceKind, MappingWith } from "../kind.ts";
import { itemsOf, newItems, oldestFirst } from "./items.ts";

export const pollSchema = z.strictObject({
  ...requestKeys,
  every: duration("1s", "365d")
    .prefault("5m")
    .describe("How often it is fetched, from `1s` up. It is also fetched at start, and when the mapping changes."),
});

export type PollMapping = MappingWith<{ poll: typeof pollSchema }>;

export const poll: EventSourceKind<PollMapping> = {
  name: "poll",
  keys: { poll: filled(pollSchema).optional().describe("In place of webhooks, an address to fetch again and again.") },
  check({ poll, identity, subject }, yaml) {
    checkRequest(poll, yaml, ["poll"]);
    for (const key of ["url", "path"] as const) {
      if (poll[key]?.includes("{{")) yaml.report(["poll", key], "a poll has no values for {{ }}; write it out");
    }
    if (identity === null) yaml.report(["poll"], 'add an "identity", by which a poll tells what it has seen before');
    if (subject !== undefined) {
      yaml.report(
        ["subject"],
        'a poll gives each identity once; for a state that can return, put its time in "identity"',
      );
    }
  },
  /** A source may poll several addresses, and one that fails must not hold up the others. */
  readerName({ source, poll: { url, connection, path, parse, pages } }) {
    return `${source} ${digest([url, connection, path, parse ?? "json", pages]).slice(0, 8)}`;
  },
  privateOrigin: ({ poll }) => poll.connection && connectionTitle(poll.connection),
  readSaved(one, body, received, failures) {
    const { url, parse } = one.mapping.poll;
    const payload = parseReply({ body, url: url && URL.canParse(url) ? new URL(url) : undefined }, parse ?? "json");
    const items = itemsOf(one, { ...received, values: { ...received.values, payload, headers: {} } }, failures);
    return oldestFirst(newItems(items ?? [], new Set(), parse).flatMap((item) => item.envelope() ?? []));
  },
};
