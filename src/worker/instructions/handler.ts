/** An instruction as a step: ask the model, store its reply, and add the steps that `allow` lets through. */

import { nextTry } from "../../actions/shared/next-try.ts";
import type { Performed, StepContext } from "../../actions/step.ts";
import { backoffMs, inMs } from "../../common/backoff.ts";
import { UserError } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import { StepFailure, StepWait } from "../../engine/step-errors.ts";
import { applyAllow } from "../../language/instructions/allow.ts";
import { askForTasks, type ModelReply } from "../../language/instructions/reply.ts";
import { instructionNamed, type ModelRequest, mostTokens } from "../../language/instructions/request.ts";
import { addSteps } from "../add-steps.ts";
import { recordTokenUse, reserveTokens } from "./budget.ts";
import { type Model, ModelBusy, ModelUnavailable, modelFor } from "./model.ts";

/** The step's checkpoint: what the model has said so far. A later attempt reads it and does not ask again. */
type Replies = { replies: ModelReply[] };

/** Calls to the model get this share of a worker's slow steps, so that a slow model leaves room for the rest. */
const SHARE_OF_WORKER = 0.25;
let callsUnderWay = 0;

export async function performInstruction(context: StepContext): Promise<Performed> {
  const { services, loaded, attempt } = context;
  const instruction = instructionNamed(loaded.definition, attempt.step.rule_id);
  const model = modelFor(services.settings, instruction);
  if ("missing" in model) return { outcome: "not_executed", output: {}, warnings: [`Not executed: ${model.missing}.`] };

  const request = context.input as ModelRequest;
  const { replies } = (attempt.step.checkpoint as Replies | null) ?? { replies: [] };
  const tasks = await askForTasks(instruction, request, async (asked, round) => {
    return replies[round] ?? (await inTurn(context, () => askAndStore(context, model, asked, replies)));
  }).catch((error: unknown) => {
    if (!(error instanceof UserError)) throw error;
    const output = recordOf(model, replies);
    if (!(error instanceof ModelBusy)) throw new StepFailure(error.message, { output });
    const wait = nextTry(attempt, "the model", error.message, error.retryAfterMs);
    throw wait ?? new StepFailure(`The model has not taken the call for an hour. ${error.message}`, { output });
  });

  const { steps, refused } = applyAllow(instruction, await loaded.cause(), tasks);
  return {
    outcome: steps.length > 0 ? "proposed" : "nothing_proposed",
    output: { ...recordOf(model, replies), tasks: new Set(steps.map((step) => step.item)).size, refused },
    warnings: [...request.cuts, ...refused.map((what) => `Refused. ${what}`)],
    commit: (tx) => addSteps(services, tx, loaded, steps, instruction.id),
  };
}

async function inTurn<Result>({ services, attempt }: StepContext, call: () => Promise<Result>): Promise<Result> {
  if (callsUnderWay >= Math.max(Math.floor(services.settings.WORKER_CONCURRENCY * SHARE_OF_WORKER), 1)) {
    throw new StepWait({ kind: "model" }, inMs(backoffMs(attempt.step.waiting_since ?? new Date(), 30_000)));
  }
  callsUnderWay += 1;
  return call().finally(() => {
    callsUnderWay -= 1;
  });
}

/** Adds the reply to `replies`. */
async function askAndStore(
  { services, loaded, attempt, signal }: StepContext,
  model: Model,
  request: ModelRequest,
  replies: ModelReply[],
): Promise<ModelReply> {
  const reservation = await reserveTokens(services, attempt.step.lineage, await loaded.cause(), mostTokens(request));
  const reply = await model.ask(request, signal).catch(async (error: unknown) => {
    await recordTokenUse(services.db, reservation, error instanceof ModelUnavailable ? 0 : null);
    throw error;
  });
  replies.push(reply);
  await attempt.saveCheckpoint({ replies } satisfies Replies);
  const { input_tokens, output_tokens } = reply;
  await recordTokenUse(services.db, reservation, input_tokens ? input_tokens + (output_tokens ?? 0) : null);
  return reply;
}

function recordOf({ name }: Model, replies: ModelReply[]): JsonObject {
  const total = (key: "input_tokens" | "output_tokens" | "ms"): number =>
    replies.reduce((sum, reply) => sum + (reply[key] ?? 0), 0);
  return {
    model: name,
    input_tokens: total("input_tokens"),
    output_tokens: total("output_tokens"),
    ms: total("ms"),
    replies: replies.map((reply) => reply.text),
  };
}
