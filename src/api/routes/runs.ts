import * as z from "zod";
import {
  cancelRun,
  cancelRunsOf,
  retryFailed,
  retryRunsOf,
  rollBackRun,
  setRunPaused,
} from "../../operations/run-control.ts";
import { listRuns, showRun } from "../../operations/runs.ts";
import { RUN_STATUSES } from "../../store/runs.ts";
import { definitionFilter, paging, statusFilter } from "../fields.ts";
import { route } from "../route.ts";

export const runRoutes = [
  route("listRuns", {
    at: "GET /api/runs",
    scope: "read",
    command: "runs",
    summary: "List runs, newest first",
    input: { ...paging, definition: definitionFilter, status: statusFilter(RUN_STATUSES) },
    answer: ({ store, input }) => listRuns(store, input),
  }),
  route("showRun", {
    at: "GET /api/runs/:id",
    scope: "read",
    command: "runs",
    summary: "Show a run with its steps",
    answer: ({ store, id }) => showRun(store, id),
  }),
  ...(["pause", "resume"] as const).map((verb) =>
    route(`${verb}Run`, {
      at: `POST /api/runs/:id/${verb}`,
      scope: "run",
      command: verb,
      summary: verb === "pause" ? "Pause a run between its steps" : "Let a paused run go on",
      async answer({ store, id }) {
        const paused = verb === "pause";
        return { id: await setRunPaused(store, id, paused), paused };
      },
    }),
  ),
  route("cancelRun", {
    at: "POST /api/runs/:id/cancel",
    scope: "run",
    command: "cancel",
    summary: "Stop a run",
    answer: async ({ store, id }) => ({ id: await cancelRun(store, id) }),
  }),
  route("cancelRuns", {
    at: "POST /api/definitions/:id/cancel",
    scope: "run",
    command: "cancel",
    summary: "Stop all the open runs of a definition",
    answer: async ({ store, id }) => ({ runs: await cancelRunsOf(store, id) }),
  }),
  route("rollBackRun", {
    at: "POST /api/runs/:id/rollback",
    scope: "run",
    command: "rollback",
    summary: "Undo the finished steps of a run that stopped half-way",
    input: { keep: z.boolean().optional().describe("End a manual rollback without undoing anything.") },
    answer: async ({ store, id, input }) => ({ id: await rollBackRun(store, id, input.keep ? "keep" : "compensate") }),
  }),
  route("retryRun", {
    at: "POST /api/runs/:id/retry",
    scope: "run",
    command: "retry",
    summary: "Finish what failed in a run, without redoing the rest",
    answer: async ({ store, id }) => ({ runs: await retryFailed(store, id) }),
  }),
  route("retryRuns", {
    at: "POST /api/runs/retry",
    scope: "run",
    command: "retry",
    summary: "Retry every failed run",
    input: { definition: definitionFilter },
    answer: async ({ store, input }) => ({ runs: await retryRunsOf(store, input.definition) }),
  }),
];
