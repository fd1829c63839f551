/** What an instruction would send to the model and, when there is somebody to reply, what would come of it. */

import { UserError } from "../../common/errors.ts";
import type { Instruction } from "../definition.ts";
import { applyAllow } from "../instructions/allow.ts";
import { DEFAULT_TOKENS_PER_CALL } from "../instructions/constants.ts";
import { type Ask, askForTasks } from "../instructions/reply.ts";
import { buildRequest, instructionNamed, type ModelRequest } from "../instructions/request.ts";
import type { PlannedInstruction, PlannedStep } from "../plan.ts";
import type { Evaluation } from "../planning/evaluation.ts";

export interface ModelInputs {
  tokensPerCall?: number;
  /** The model, or what stands in for it. Without one, only the request is made up. */
  askFor?(instruction: Instruction): Ask | undefined;
}

export type RehearsedInstruction = {
  rule: string;
  request: ModelRequest;
  asked: boolean;
  /** What the reply asked for beyond `allow`. */
  refused: string[];
  error: string | null;
};

export async function rehearseInstruction(
  { definition, cause }: Evaluation,
  planned: PlannedInstruction,
  inputs: ModelInputs,
): Promise<{ report: RehearsedInstruction; steps: PlannedStep[] }> {
  const instruction = instructionNamed(definition, planned.id);
  const request = buildRequest(instruction, planned, cause, inputs.tokensPerCall ?? DEFAULT_TOKENS_PER_CALL);
  const ask = inputs.askFor?.(instruction);
  const report = { rule: planned.id, request, asked: ask !== undefined, refused: [], error: null };
  try {
    const { steps, refused } = applyAllow(instruction, cause, ask ? await askForTasks(instruction, request, ask) : []);
    return { report: { ...report, refused }, steps: steps.map((step) => ({ ...step, reads: planned.reads })) };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { report: { ...report, error: error.message }, steps: [] };
  }
}
