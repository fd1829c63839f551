import * as z from "zod";
import { SECOND } from "../../common/duration.ts";
import { activity } from "../../operations/activity.ts";
import { connectForge } from "../../operations/connect.ts";
import { glance } from "../../operations/overview.ts";
import { MAX_PERIODS } from "../../store/activity-counts.ts";
import { FORGE_NAMES } from "../../trackers/registry.ts";
import { text } from "../fields.ts";
import { route } from "../route.ts";

export const serviceRoutes = [
  route("showHealth", {
    at: "GET /api/health",
    scope: "read",
    command: "doctor",
    summary: "List the findings of the health checks, each with what to do and when it was made",
    answer: ({ store, health }) => health(glance(store)),
  }),
  route("showOverview", {
    at: "GET /api/overview",
    scope: "read",
    summary: "Show the backlog, and what has failed or waits for a person",
    answer: ({ overview }) => overview(),
  }),
  route("showActivity", {
    at: "GET /api/activity",
    scope: "read",
    summary: "Count events, runs and tasks by the hour or day",
    input: {
      per: z.enum(["hour", "day"]).default("hour"),
      count: z.coerce.number().int().min(1).max(MAX_PERIODS).optional().describe("Default: 24 hours or 30 days."),
    },
    answer: ({ store, input }) => activity(store, input),
  }),
  route("connectForge", {
    at: "POST /api/connect",
    scope: "admin",
    command: "connect",
    summary: "Set up a forge's webhook, check the token, and prove that a delivery arrives",
    input: {
      forge: text.describe(`${FORGE_NAMES.join(", ")} or a name from ISSUE_SINK.`),
      name: text.describe("An organisation, a user, or one repository as owner/name."),
      wait: z.int().min(1).max(60).default(20).describe("How many seconds the test delivery may take."),
    },
    answer: ({ store, settings, input: { wait, ...target } }) =>
      connectForge(settings, store.db, { ...target, waitMs: wait * SECOND }),
  }),
  route("showOpenApi", {
    at: "GET /api/openapi.json",
    scope: "read",
    summary: "Describe this API in OpenAPI 3.1",
    answer: async ({ request }) => request.server.swagger(),
  }),
];
