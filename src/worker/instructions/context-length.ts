/**
 * Whether a model saw all of a request. Some servers drop the start of one that is longer than the model's context, which
 * is where the assignment is, and answer as if nothing had happened. Only the counts of tokens give that away.
 */
import * as z from "zod";
import { SECOND } from "../../common/duration.ts";
import type { Settings } from "../../config/settings.ts";
import type { ModelReply } from "../../language/instructions/reply.ts";
import type { ModelRequest } from "../../language/instructions/request.ts";

/** No server cuts a prompt to less. A smaller count leaves out what was cached, or is no count at all. */
const SHORTEST_CUT = 1000;
/** Ollama cuts a prompt to half of the context, plus half of the few tokens that it keeps of the start. */
const OVER_HALF = { least: 2, most: 13 };

/** Stretches of text, each with the most characters that the usual tokenisers put into one token of it, on average. */
const STRETCHES: [RegExp, number][] = [
  [/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]+/gu, 3],
  [/(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}])[\p{L}\p{M}]){1,800}/gu, 8],
  [/\d+/g, 3],
];

/** A low estimate, in which spaces and punctuation count for nothing. */
function fewestTokens(text: string): number {
  let tokens = 0;
  for (const [pattern, perToken] of STRETCHES) {
    for (const [stretch] of text.matchAll(pattern)) tokens += Math.max(Math.floor(stretch.length / perToken), 1);
  }
  return tokens;
}

/** `context` is the model's context length, where the server tells it. */
export function overranContext(
  { system, data }: ModelRequest,
  { input_tokens, output_tokens }: Pick<ModelReply, "input_tokens" | "output_tokens">,
  context: number | null,
): boolean {
  if (input_tokens === null) return false;
  const prompt = system + data;
  if (input_tokens >= SHORTEST_CUT && input_tokens < fewestTokens(prompt)) return true;
  if (context === null) return false;
  // When the context fills up during the reply, the start of the prompt makes room.
  if (input_tokens + (output_tokens ?? 0) > context) return true;
  const overHalf = input_tokens - Math.floor(context / 2);
  return overHalf >= OVER_HALF.least && overHalf <= OVER_HALF.most && Buffer.byteLength(prompt) >= context;
}

const loadedModels = z.object({ models: z.array(z.object({ name: z.string(), context_length: z.int().positive() })) });

/** The context length that Ollama has loaded the model with. Null from another server, or while it is not loaded. */
export async function ollamaContext({ LLM_API_KEY }: Settings, address: string, model: string): Promise<number | null> {
  const reply = await fetch(new URL("api/ps", address), {
    headers: LLM_API_KEY ? { authorization: `Bearer ${LLM_API_KEY}` } : {},
    redirect: "manual",
    signal: AbortSignal.timeout(5 * SECOND),
  })
    .then((response) => response.json())
    .catch(() => null);
  const names = [model, `${model}:latest`].map((name) => name.toLowerCase());
  const loaded = loadedModels.safeParse(reply).data?.models.find(({ name }) => names.includes(name.toLowerCase()));
  return loaded?.context_length ?? null;
}
