/** One request to the operator's model. The AI SDK is loaded only here, and only when a request is made. */
import type { APICallError, LanguageModel } from "ai";
import { messageOf, UserError } from "../../common/errors.ts";
import type { Settings } from "../../config/settings.ts";
import type { Instruction } from "../../language/definition.ts";
import { cleanText } from "../../language/events/values.ts";
import { shorten } from "../../language/expressions/error.ts";
import type { ModelReply } from "../../language/instructions/reply.ts";
import type { ModelRequest } from "../../language/instructions/request.ts";
import { redactorOf } from "../../telemetry/redact.ts";
import { retryAfterMs } from "../../trackers/http/wire.ts";
import { ollamaContext, overranContext } from "./context-length.ts";

export interface Model {
  name: string;
  ask(request: ModelRequest, signal?: AbortSignal): Promise<ModelReply>;
}

/** In characters. Only a server that ignores the limit on tokens sends this much. */
const MAX_REPLY = 1_000_000;

/** The provider turned the request down or was not reached, so it cost nothing. */
export class ModelUnavailable extends UserError {}

/** The provider is overloaded, limits our rate or is away, and may take the same request later. */
export class ModelBusy extends ModelUnavailable {
  constructor(
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

/**
 * The models that have refused `max_tokens`, as OpenAI's newer ones do. They get `max_completion_tokens`. That cannot go
 * to all, since Ollama ignores it, and the reply would have no limit.
 */
const refusingMaxTokens = new Set<string>();

/** Where the provider's routes start. Null when none is configured. */
export function modelAddress({ LLM_PROVIDER, LLM_BASE_URL, LLM_API_KEY }: Settings): string | null {
  const address = LLM_BASE_URL ?? (LLM_PROVIDER === "anthropic" && LLM_API_KEY ? "https://api.anthropic.com" : null);
  return address && new URL(address).pathname === "/" ? `${address}/v1` : address;
}

/** The model that an instruction would use, or else what is missing for one. */
export function modelFor(settings: Settings, { model }: Pick<Instruction, "model">): Model | { missing: string } {
  const { LLM_PROVIDER, LLM_MODEL } = settings;
  const name = model ?? LLM_MODEL;
  const address = modelAddress(settings);
  if (name && address) return { name, ask: (request, signal) => ask(settings, address, name, request, signal) };
  const forAddress = LLM_PROVIDER === "anthropic" ? "LLM_API_KEY" : "LLM_BASE_URL";
  const unset = [...(name ? [] : ["LLM_MODEL"]), ...(address ? [] : [forAddress])];
  return { missing: `no model is configured: set ${unset.join(" and ")}` };
}

async function connect({ LLM_PROVIDER, LLM_API_KEY }: Settings, baseURL: string, name: string): Promise<LanguageModel> {
  if (LLM_PROVIDER === "anthropic") {
    const { createAnthropic } = await import("@ai-sdk/anthropic");
    // Without a key the SDK would send whichever ANTHROPIC_API_KEY was left in the shell.
    return createAnthropic({ baseURL, apiKey: LLM_API_KEY ?? "" })(name);
  }
  const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
  return createOpenAICompatible({
    name: "llm",
    baseURL,
    apiKey: LLM_API_KEY,
    supportsStructuredOutputs: true,
    transformRequestBody: ({ max_tokens, ...body }) => ({
      ...body,
      [refusingMaxTokens.has(`${baseURL} ${name}`) ? "max_completion_tokens" : "max_tokens"]: max_tokens,
    }),
  })(name);
}

async function ask(
  settings: Settings,
  address: string,
  name: string,
  request: ModelRequest,
  signal?: AbortSignal,
): Promise<ModelReply> {
  const { APICallError, generateText, Output } = await import("ai");
  const model = await connect(settings, address, name);
  globalThis.AI_SDK_LOG_WARNINGS = false;
  const timeout = AbortSignal.timeout(Math.ceil(settings.LLM_TIMEOUT_SECONDS * 1000));
  const startedAt = Date.now();
  const generate = () =>
    generateText({
      model,
      system: request.system,
      prompt: request.data,
      maxOutputTokens: request.max_output_tokens,
      // The schema goes to the provider and the reply comes back as text, to be stored before it is checked.
      output: {
        ...Output.text(),
        responseFormat: Promise.resolve({ type: "json", name: "tasks", schema: request.schema }),
      },
      // The SDK's other way to a schema is a tool, and the model gets none.
      providerOptions: { anthropic: { structuredOutputMode: "outputFormat" } },
      // The step waits and tries again, and holds no worker meanwhile.
      maxRetries: 0,
      abortSignal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
  try {
    const { text, finishReason, usage, response } = await generate().catch((error: unknown) => {
      const refused = APICallError.isInstance(error) && error.statusCode === 400;
      if (!refused || !error.message.includes("max_completion_tokens")) throw error;
      refusingMaxTokens.add(`${address} ${name}`);
      return generate();
    });
    const ms = Date.now() - startedAt;
    const tokens = { input_tokens: usage.inputTokens ?? null, output_tokens: usage.outputTokens ?? null };
    const isOllama = Object(response.body).system_fingerprint === "fp_ollama";
    const context = isOllama ? await ollamaContext(settings, address, name) : null;
    const ending = overranContext(request, tokens, context) ? "overran_context" : endingOf(finishReason, text);
    return { text: cleanText(shorten(text, MAX_REPLY)), ending, ...tokens, ms };
  } catch (error) {
    signal?.throwIfAborted();
    if (timeout.aborted) {
      throw new UserError(`The model gave no reply within LLM_TIMEOUT_SECONDS (${settings.LLM_TIMEOUT_SECONDS}).`);
    }
    const reason = shorten(redactorOf({ LLM_API_KEY: settings.LLM_API_KEY ?? "" }).text(messageOf(error)), 500);
    if (!APICallError.isInstance(error) || error.statusCode === 200) {
      throw new UserError(`The provider's reply could not be read. Check LLM_PROVIDER and LLM_BASE_URL. ${reason}`);
    }
    throw refusalOf(error, reason);
  }
}

function refusalOf(error: APICallError, reason: string): ModelUnavailable {
  const { statusCode, isRetryable, responseBody, responseHeaders } = error;
  const message = statusCode
    ? `The model's provider answered ${statusCode}: ${reason}`
    : `The model's provider cannot be reached. Check LLM_BASE_URL. ${reason}`;
  // OpenAI also answers 429 when the account has no credit left, which waiting does not mend.
  if (!isRetryable || responseBody?.includes("insufficient_quota")) return new ModelUnavailable(message);
  return new ModelBusy(message, retryAfterMs(new Headers(responseHeaders)) || undefined);
}

function endingOf(finishReason: string, text: string): ModelReply["ending"] {
  if (finishReason === "content-filter") return "refused";
  return finishReason === "length" || text.length > MAX_REPLY ? "cut_off" : "complete";
}
