/**
 * Stands in for a model's provider. It speaks OpenAI's Chat Completions and Anthropic's Messages, with the fields that
 * each maker's own SDK declares, and turns down a request that has any other. As OpenAI does, it refuses `max_tokens` for
 * the GPT-5 family and the o-series. With `ollama` it cuts a long prompt as Ollama's source does, in silence.
 */
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { z } from "zod";

const MODEL_KEY = "example-model-key";

export interface Answer {
  /** An object is sent as JSON. */
  text?: string | object;
  ending?: "complete" | "cut_off" | "refused";
  /** An HTTP error in place of a reply. */
  status?: number;
  /** OpenAI's code for that error. */
  code?: string;
  retryAfter?: number;
  tokens?: { input: number; output: number };
}

export interface Question {
  path: string;
  model: string;
  system: string;
  data: string;
  schema: any;
  max_tokens?: number;
  max_completion_tokens?: number;
}

/** What both strict modes take: closed objects with every key required, and no bounds. */
const strictSchema: z.ZodType = z.lazy(() =>
  z.union([
    z.strictObject({ type: z.literal("string"), enum: z.array(z.string()).min(1).optional() }),
    z.strictObject({ type: z.literal("array"), items: strictSchema }),
    z
      .strictObject({
        type: z.literal("object"),
        properties: z.record(z.string(), strictSchema),
        required: z.array(z.string()),
        additionalProperties: z.literal(false),
      })
      .refine(({ properties, required }) => Object.keys(properties).every((key) => required.includes(key))),
  ]),
);
const common = { model: z.string(), max_tokens: z.int().positive() };
const message = (role: string, content: z.ZodType) => z.strictObject({ role: z.literal(role), content });
const blocks = z.array(z.strictObject({ type: z.literal("text"), text: z.string().min(1) })).length(1);

const openai = {
  authorised: (headers: any) => headers.authorization === `Bearer ${MODEL_KEY}`,
  request: z.strictObject({
    ...common,
    max_tokens: common.max_tokens.optional(),
    max_completion_tokens: common.max_tokens.optional(),
    messages: z.tuple([message("system", z.string()), message("user", z.string())]),
    response_format: z.strictObject({
      type: z.literal("json_schema"),
      json_schema: z.strictObject({
        name: z.string().regex(/^[\w-]{1,64}$/),
        strict: z.boolean(),
        schema: strictSchema,
      }),
    }),
  }),
  read: (body: any) => ({
    system: body.messages[0].content,
    data: body.messages[1].content,
    schema: body.response_format.json_schema.schema,
  }),
  error: (message: string, code?: string) => ({
    error: { message, type: "api_error", param: null, code: code ?? null },
  }),
  reply: (model: string, text: string, ending: string, input: number, output: number) => ({
    ...{ id: "chatcmpl-1", object: "chat.completion", created: 1, model },
    choices: [
      {
        ...{ index: 0, logprobs: null, finish_reason: ending === "cut_off" ? "length" : "stop" },
        message: {
          role: "assistant",
          content: text,
          refusal: null,
          ...(ending === "refused" && { content: null, refusal: text }),
        },
      },
    ],
    usage: { prompt_tokens: input, completion_tokens: output, total_tokens: input + output },
  }),
};

const anthropic: typeof openai = {
  authorised: (headers) => headers["x-api-key"] === MODEL_KEY && headers["anthropic-version"] === "2023-06-01",
  request: z.strictObject({
    ...common,
    system: blocks,
    messages: z.tuple([message("user", blocks)]),
    output_config: z.strictObject({ format: z.strictObject({ type: z.literal("json_schema"), schema: strictSchema }) }),
  }) as any,
  read: (body) => ({
    system: body.system[0].text,
    data: body.messages[0].content[0].text,
    schema: body.output_config.format.schema,
  }),
  error: (message): any => ({ type: "error", error: { type: "api_error", message } }),
  reply: (model, text, ending, input, output): any => ({
    ...{ id: "msg_1", type: "message", role: "assistant", model, stop_sequence: null },
    content: [{ type: "text", text }],
    stop_reason: { complete: "end_turn", cut_off: "max_tokens", refused: "refusal" }[ending],
    usage: { input_tokens: input, output_tokens: output },
  }),
};

const NO_MAX_TOKENS = {
  message: "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
  ...{ type: "invalid_request_error", param: "max_tokens", code: "unsupported_parameter" },
};

/** A prompt that does not fit keeps its first four tokens, and loses half of the rest of the context. */
function keptByOllama(tokens: number, context: number) {
  return tokens < context ? tokens : context - Math.floor((context - 4) / 2);
}

export async function startFakeModel(
  answer: (question: Question) => Answer | Promise<Answer>,
  ollama?: { context: number },
) {
  /** The status of each reply. */
  const statuses: number[] = [];
  const questions: Question[] = [];
  const server = createServer(async (request, response) => {
    const send = (status: number, body: object, retryAfter?: number) => {
      statuses.push(status);
      const headers = { "content-type": "application/json", ...(retryAfter && { "retry-after": retryAfter }) };
      response.writeHead(status, headers).end(JSON.stringify(body));
    };
    const path = request.url ?? "";
    const name = "example-model:latest";
    if (ollama && path === "/v1/models") return send(200, { object: "list", data: [{ id: name, object: "model" }] });
    if (ollama && path === "/api/ps")
      return send(200, { models: [{ name, model: name, context_length: ollama.context }] });
    const wire = { "/v1/chat/completions": openai, "/v1/messages": anthropic }[path];
    if (!wire || request.method !== "POST") return send(404, openai.error("No such route"));
    if (!wire.authorised(request.headers))
      return send(401, wire.error(`Wrong key: ${JSON.stringify(request.headers)}`));
    const body: any = await json(request);
    const checked = wire.request.safeParse(body);
    if (!checked.success) return send(400, wire.error(z.prettifyError(checked.error)));
    const { model, max_tokens, max_completion_tokens } = body;
    if (max_tokens && /^(gpt-5|o\d)/.test(model)) return send(400, { error: NO_MAX_TOKENS });

    const question = { path, model, max_tokens, max_completion_tokens, ...wire.read(body) };
    questions.push(question);
    const given = await answer(question);
    const { text = "", ending = "complete", status, tokens = { input: 100, output: 20 } } = given;
    if (status) return send(status, wire.error("Not now", given.code), given.retryAfter);
    const content = typeof text === "string" ? text : JSON.stringify(text);
    const input = ollama ? keptByOllama(tokens.input, ollama.context) : tokens.input;
    const reply = wire.reply(model, content, ending, input, tokens.output);
    send(200, ollama ? { ...reply, system_fingerprint: "fp_ollama" } : reply);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    questions,
    statuses,
    env: (provider = "openai-compatible") => ({
      LLM_PROVIDER: provider,
      LLM_BASE_URL: url,
      LLM_API_KEY: MODEL_KEY,
      LLM_MODEL: "example-model",
    }),
    stop() {
      server.closeAllConnections();
      server.close();
    },
  };
}
