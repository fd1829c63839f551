import * as z from "zod";
import { decideHeld, MAX_OFFERED } from "../../operations/held-steps.ts";
import { CONTROL_SCOPES } from "../../operations/offers.ts";
import { readSince } from "../../operations/since.ts";
import { closeTasks, listTasks, TASK_STATUSES } from "../../operations/tasks.ts";
import { definitionFilter, dryRun, paging, since, statusFilter, text } from "../fields.ts";
import { route } from "../route.ts";

export const taskRoutes = [
  route("listTasks", {
    at: "GET /api/tasks",
    scope: "read",
    command: "tasks",
    summary: "List the issues that were made or are still to be, newest first",
    input: { ...paging, definition: definitionFilter, status: statusFilter(TASK_STATUSES) },
    answer: ({ store, input }) => listTasks(store, input),
  }),
  ...(["release", "discard"] as const).map((verdict) =>
    route(`${verdict}Tasks`, {
      at: `POST /api/tasks/${verdict}`,
      scope: CONTROL_SCOPES[verdict],
      command: verdict,
      summary: `${verdict === "release" ? "Release" : "Discard"} the tasks that a cap is holding`,
      input: {
        id: text.describe("A definition, a run or a task."),
        tasks: z
          .array(text)
          .min(1)
          .max(MAX_OFFERED)
          .optional()
          .describe("Only those of its tasks that have these ids."),
      },
      answer: ({ store, caller, input }) => decideHeld(store, input.id, verdict, caller.name, input.tasks),
    }),
  ),
  route("closeTasks", {
    at: "POST /api/tasks/close",
    scope: "admin",
    command: "tasks close",
    summary: "Start a run that closes a definition's recent open issues",
    input: { definition: text, since, dry_run: dryRun },
    answer: ({ store, input }) =>
      closeTasks(store, { definition: input.definition, since: readSince(input.since), dryRun: input.dry_run }),
  }),
];
