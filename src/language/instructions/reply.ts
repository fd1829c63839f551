/** Reads a model's reply, and asks once more when it is not in the form that was asked for. */
import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { UserError } from "../../common/errors.ts";
import type { Instruction } from "../definition.ts";
import { cleanJson } from "../events/values.ts";
import { shorten } from "../expressions/error.ts";
import { type ModelRequest, mostTokens } from "./request.ts";

export type ModelReply = {
  text: string;
  /** `overran_context`: the server made room by dropping the start of the request. */
  ending: "complete" | "cut_off" | "refused" | "overran_context";
  /** Null when the provider does not say. */
  input_tokens: number | null;
  output_tokens: number | null;
  ms: number;
};

/** `round` is 0 for the first request and 1 for the repair. */
export type Ask = (request: ModelRequest, round: number) => Promise<ModelReply>;

const names = z.array(z.string()).nullish();
const triageSchema = z.looseObject({
  title: z.string().nullish(),
  body: z.string().nullish(),
  repo: z.string().nullish(),
  labels: names,
  assignees: names,
});
const taskSchema = triageSchema.extend({ title: z.string().trim().min(1) });

/** What a model asked for, before `allow` is applied. */
export type ProposedTask = z.infer<typeof triageSchema>;

export async function askForTasks(instruction: Instruction, request: ModelRequest, ask: Ask): Promise<ProposedTask[]> {
  if (mostTokens(request) > request.max_tokens) {
    throw new UserError(`The prompt leaves no room for its values in LLM_TOKENS_PER_CALL (${request.max_tokens}).`);
  }
  const first = readReply(instruction, await ask(request, 0), request);
  if (typeof first !== "string") return first;
  // The note quotes nothing of the reply, which would carry a stranger's words into the system message.
  const system = `${request.system}\n\nYour last reply could not be used: ${first}. Reply with the JSON object alone.`;
  const second = readReply(instruction, await ask({ ...request, system }, 1), request);
  if (typeof second !== "string") return second;
  throw new UserError(`The model's reply could not be used, even after a repair attempt: ${second}.`);
}

/** The tasks, or what a second attempt could mend. */
function readReply({ target }: Instruction, reply: ModelReply, request: ModelRequest): ProposedTask[] | string {
  const { text, ending } = reply;
  if (ending === "refused") throw new UserError(`The model refused to answer. ${shorten(text, 300)}`.trim());
  if (ending === "overran_context") {
    throw new UserError(
      "The request was longer than the model's context, so the model did not see its assignment, and its reply was not used. " +
        `Give it a context length of ${request.max_tokens} (in Ollama, with OLLAMA_CONTEXT_LENGTH), or lower LLM_TOKENS_PER_CALL.`,
    );
  }
  if (ending === "cut_off") {
    throw new UserError(
      `The model's reply was cut off. It may take ${request.max_output_tokens} tokens: raise LLM_TOKENS_PER_CALL, or the model's own context length.`,
    );
  }
  // Some servers pass on the model's reasoning, which lacks its opening <think> where the prompt template wrote that.
  // An answer may itself quote the closing tag, so the whole text is tried first.
  const value = parsed(text) ?? parsed(text.replace(/^.*?<\/think>/s, ""));
  if (value === undefined) return "it is not valid JSON";
  const read = z.object({ tasks: z.array(target === "new" ? taskSchema : triageSchema) }).safeParse(value);
  if (!read.success) return `${toDotPath(read.error.issues[0]?.path ?? []) || "tasks"} is missing or malformed`;
  // Other keys are only ever named as refused, so whatever they hold is dropped here.
  return read.data.tasks.map((task) => {
    const given = Object.entries(task).filter(([, part]) => part !== null);
    return cleanJson(
      Object.fromEntries(given.map(([key, part]) => [key, Object.hasOwn(taskSchema.shape, key) ? part : true])),
    );
  });
}

/** Servers that do not enforce the schema pass on the fence that a model puts around JSON. */
function parsed(text: string): unknown {
  const answer = text.trim();
  try {
    return JSON.parse(/^```(?:json)?(.*)```$/is.exec(answer)?.[1] ?? answer);
  } catch {
    return undefined;
  }
}
