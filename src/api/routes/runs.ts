import * as z from "zod";
import { SECOND } from "../../common/duration.ts";
import { RUN_STATUSES } from "../../engine/runs.ts";
import { rehearseManualRun, startManualRun } from "../../operations/manual-runs.ts";
import { CONTROL_SCOPES } from "../../operations/offers.ts";
import {
  cancelDefinition,
  cancelRun,
  retryFailed,
  retryRunsOf,
  rollBackRun,
  setRunPaused,
} from "../../operations/run-control.ts";
import { reportRun } from "../../operations/run-report.ts";
import { followRun, listRuns } from "../../operations/runs.ts";
import { definitionFilter, jsonObject, optionalText, paging, statusFilter } from "../fields.ts";
import { route } from "../route.ts";

const abandon = z.boolean().optional().describe("Also give up a write whose outcome is unknown.");

const params = jsonObject.optional().describe("The definition's params, by name.");

export const runRoutes = [
  route("runDefinition", {
    at: "POST /api/definitions/:id/run",
    scope: "run",
    command: "run",
    summary: "Run a definition now, and show the run as it stands after `wait`",
    status: 202,
    input: {
      params,
      idempotency_key: optionalText("The same key gives the same run. Default: the header `Idempotency-Key`."),
      priority: z.int().min(0).max(100).optional().describe("In a backlog, the highest goes first. Default: 50."),
      wait: z.number().min(0).max(60).default(0).describe("How many seconds to wait for the run's end."),
    },
    async answer({ store, request, caller, id, signal, input: { wait, idempotency_key, ...input } }) {
      const idempotencyKey = idempotency_key ?? request.headers["idempotency-key"]?.toString();
      const started = await startManualRun(store, { ...input, definition: id, idempotencyKey, caller });
      const until = Date.now() + wait * SECOND;
      return { ...(await followRun(store, started.id, () => Date.now() < until && !signal.aborted)), ...started };
    },
  }),
  route("dryRunDefinition", {
    at: "POST /api/definitions/:id/dry-run",
    scope: "run",
    command: "run --dry-run",
    summary: "Show what a run would do. It writes nothing",
    input: { params },
    answer: ({ store, settings, caller, id, input }) =>
      rehearseManualRun(store, settings, { ...input, definition: id, caller }),
  }),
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
    summary: "Show a run with its steps, waits and timeline, and what the caller can do to it",
    answer: ({ store, caller, id }) => reportRun(store, caller, id),
  }),
  ...(["pause", "resume"] as const).map((verb) =>
    route(`${verb}Run`, {
      at: `POST /api/runs/:id/${verb}`,
      scope: CONTROL_SCOPES[`${verb}-run`],
      command: verb,
      summary: verb === "pause" ? "Pause a run between its steps" : "Let a paused run go on",
      answer: ({ store, id, caller }) => setRunPaused(store, id, verb === "pause", caller.name),
    }),
  ),
  route("cancelRun", {
    at: "POST /api/runs/:id/cancel",
    scope: CONTROL_SCOPES.cancel,
    command: "cancel",
    summary: "Stop a run",
    input: { abandon },
    answer: ({ store, id, caller, input }) => cancelRun(store, id, { ...input, by: caller.name }),
  }),
  route("cancelRuns", {
    at: "POST /api/definitions/:id/cancel",
    scope: CONTROL_SCOPES.cancel,
    command: "cancel",
    summary: "Stop all the open runs and waits of a definition",
    input: { abandon },
    answer: ({ store, id, caller, input }) => cancelDefinition(store, id, caller.name, input.abandon),
  }),
  route("rollBackRun", {
    at: "POST /api/runs/:id/rollback",
    scope: CONTROL_SCOPES["roll-back"],
    command: "rollback",
    summary: "Undo the finished steps of a run that stopped half-way",
    input: { keep: z.boolean().optional().describe("End a manual rollback without undoing anything.") },
    answer: ({ store, id, caller, input }) => rollBackRun(store, id, input.keep ? "keep" : "compensate", caller.name),
  }),
  route("retryRun", {
    at: "POST /api/runs/:id/retry",
    scope: CONTROL_SCOPES.retry,
    command: "retry",
    summary: "Finish what failed in a run, without redoing the rest",
    answer: ({ store, id, caller }) => retryFailed(store, id, caller.name),
  }),
  route("retryRuns", {
    at: "POST /api/runs/retry",
    scope: CONTROL_SCOPES.retry,
    command: "retry",
    summary: "Retry every failed run",
    input: { definition: definitionFilter },
    answer: ({ store, caller, input }) => retryRunsOf(store, input.definition, caller.name),
  }),
];
