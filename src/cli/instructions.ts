/** How `simulate` and `runs ID` show what a model is sent. */

import type { JsonObject } from "../common/json.ts";
import type { ModelRequest } from "../language/instructions/request.ts";

function quoted(title: string, text: string): string[] {
  return [`  ${title}:`, text.replace(/^/gm, "    | ")];
}

export function describeRequest({ system, data }: ModelRequest): string[] {
  return [...quoted("system message", system), ...quoted("user message", data)];
}

/** From the input and the output of an instruction's step. */
export function describeAsking(rule: string, input: JsonObject | null, output: JsonObject | null): string[] {
  if (!input || !Array.isArray(output?.replies)) return [];
  const { model, input_tokens, output_tokens, ms } = output;
  return [
    "",
    `${rule} asked ${model}: ${input_tokens} tokens in, ${output_tokens} out, ${ms} ms`,
    ...describeRequest(input as ModelRequest),
    ...output.replies.flatMap((reply) => quoted("reply", String(reply))),
  ];
}
