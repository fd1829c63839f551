import { backfill, cancelScheduled, listSchedules } from "../../operations/schedules.ts";
import { dryRun, paging, text } from "../fields.ts";
import { route } from "../route.ts";

export const scheduleRoutes = [
  route("listSchedules", {
    at: "GET /api/schedules",
    scope: "read",
    command: "schedules",
    summary: "List the calendars, with what they will do next and what they skipped",
    input: paging,
    answer: ({ store, input }) => listSchedules(store, input),
  }),
  route("backfillSchedule", {
    at: "POST /api/schedules/:id/backfill",
    scope: "admin",
    command: "backfill",
    summary: "Run the past occurrences in a period that never ran",
    input: {
      from: text.describe("The period's start, local to the calendar's zone unless it has an offset."),
      to: text.describe("Its end. A date means that whole day."),
      dry_run: dryRun,
    },
    answer: ({ store, id, input }) => backfill(store, id, { ...input, dryRun: input.dry_run }),
  }),
  route("cancelSchedule", {
    at: "POST /api/schedules/:id/cancel",
    scope: "admin",
    command: "cancel-scheduled",
    summary: "Cancel a one-off, until its `at` changes",
    answer: ({ store, id }) => cancelScheduled(store, id),
  }),
];
