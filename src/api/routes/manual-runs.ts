import * as z from "zod";
import { SECOND } from "../../language/duration.ts";
import { rehearseManualRun, startManualRun } from "../../operations/manual-runs.ts";
import { followRun } from "../../operations/runs.ts";
import { jsonObject, optionalText } from "../fields.ts";
import { route } from "../route.ts";

const params = jsonObject.optional().describe("The definition's params, by name.");

export const manualRunRoutes = [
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
];
