import * as z from "zod";
import { decideParked, listEvents, listParked } from "../../operations/events.ts";
import { jsonObject, optionalText, paging } from "../fields.ts";
import { describeRoute, route } from "../route.ts";

export const eventRoutes = [
  route("listEvents", {
    at: "GET /api/events",
    scope: "read",
    command: "events",
    summary: "List stored events with their subject and outcome, newest first",
    input: {
      ...paging,
      repo: optionalText("Only those about this repository: `acme/app`, or `work:acme/app` for that of one tracker."),
      number: z.coerce
        .number()
        .int()
        .min(1)
        .optional()
        .describe("With `repo`, only those about this issue or pull request."),
      type: optionalText("Only those of this type."),
    },
    answer: ({ store, input }) => listEvents(store, input),
  }),
  route("listParked", {
    at: "GET /api/parked",
    scope: "read",
    command: "parked",
    summary: "List the messages that were not valid events or could not be routed",
    input: paging,
    answer: ({ store, input }) => listParked(store, input),
  }),
  ...(["retry", "discard"] as const).map((verdict) =>
    route(`${verdict}Parked`, {
      at: `POST /api/parked/:id/${verdict}`,
      scope: "admin",
      command: `parked --${verdict}`,
      summary: verdict === "retry" ? "Route a parked message again" : "Drop a parked message",
      answer: ({ store, id }) => decideParked(store, id, verdict),
    }),
  ),
];

const { config, schema } = describeRoute("publishEvent", {
  at: "POST /api/events",
  scope: "publish",
  summary: "Publish an EventEnvelope, or a CloudEvent in structured or binary mode",
  status: 202,
});

const envelope = z.looseObject({
  type: z.string(),
  attributes: jsonObject.optional(),
  id: z.string().optional().describe("With the same id, a second request is the same event."),
  timestamp: z.string().optional().describe("RFC 3339. Default: now."),
});

/** The body's schema only describes it: the route checks it against its event type. */
export const publishDeclaration = {
  config,
  schema: { ...schema, body: envelope },
  validatorCompiler: () => () => true,
};
