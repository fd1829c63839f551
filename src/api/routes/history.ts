import * as z from "zod";
import { listRefusals } from "../../operations/deliveries.ts";
import { explain } from "../../operations/explain/explain.ts";
import { replay } from "../../operations/history/replay.ts";
import { readSince } from "../../operations/since.ts";
import { definitionFilter, dryRun, optionalText, paging, since, text } from "../fields.ts";
import { route } from "../route.ts";

export const historyRoutes = [
  route("explain", {
    at: "GET /api/explain",
    scope: "read",
    command: "explain",
    summary: "Say what happened about an issue, or why a definition did or did not act",
    input: {
      id: text.describe(
        "An issue's or pull request's URL, `acme/app#7`, a definition, or the id of an event, delivery, run, wait or task.",
      ),
      definition: definitionFilter,
    },
    answer: ({ store, input }) => explain(store, input.id, input),
  }),
  route("listDeliveries", {
    at: "GET /api/deliveries",
    scope: "read",
    command: "deliveries",
    summary: "Count the deliveries that gave no event, and list the recent ones",
    input: {
      ...paging,
      source: optionalText("Only those sent to this source's webhook route."),
      status: z.coerce.number().int().min(100).max(599).optional().describe("Only those answered with this status."),
    },
    answer: ({ store, input }) => listRefusals(store, input),
  }),
  route("replay", {
    at: "POST /api/replay",
    scope: "admin",
    command: "replay",
    summary: "Run stored events against today's definitions. No rule acts twice on an event",
    input: {
      events: z.array(text).optional().describe("Ids of events or deliveries. Give these or `since`."),
      since: since.optional(),
      definition: optionalText("Only for this definition."),
      dry_run: dryRun,
    },
    answer: ({ store, settings, caller, input }) =>
      replay(store, settings, {
        ...input,
        since: input.since ? readSince(input.since) : undefined,
        dryRun: input.dry_run,
        tokenId: caller.tokenId ?? undefined,
      }),
  }),
];
