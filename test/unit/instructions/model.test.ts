import getPort from "get-port";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { askForTasks } from "../../../src/language/instructions/reply.ts";
import { buildRequest } from "../../../src/language/instructions/request.ts";
import { checkModel } from "../../../src/operations/doctor/outside.ts";
import { ModelBusy, modelFor } from "../../../src/worker/instructions/model.ts";
import { startFakeModel } from "../../support/fake-model.ts";
import { caused, event } from "../../support/planning.ts";

const allow = { repos: null, labels: ["bug"], assignees: [], max_tasks: 3 };
const request = buildRequest({ target: "new", allow }, { prompt: [{ text: "Read" }] }, caused(event()), 8000);
const modelIn = (env, model = null) => modelFor(loadSettings(env, "/nowhere"), { model });

let answers = [];
let fake;
beforeAll(async () => {
  fake = await startFakeModel(() => (answers.length > 1 ? answers.shift() : answers[0]));
});
afterAll(() => fake.stop());

describe.each([
  ["openai-compatible", "/v1/chat/completions"],
  ["anthropic", "/v1/messages"],
])("%s", (provider, path) => {
  function ask(given, env = {}) {
    answers = [given].flat();
    return modelIn({ ...fake.env(provider), ...env }).ask(request);
  }

  it("sends the two messages and the schema, and gives the reply with its cost", async () => {
    expect(await ask({ text: "{ broken" })).toEqual({
      ...{ text: "{ broken", ending: "complete" },
      ...{ input_tokens: 100, output_tokens: 20, ms: expect.any(Number) },
    });
    const { system, data, schema } = request;
    expect(fake.questions.at(-1)).toEqual({ path, model: "example-model", system, data, schema, max_tokens: 2000 });
  });

  it.each(["cut_off", "refused"])("tells a reply that is %s", async (ending) => {
    expect(await ask({ text: "No", ending })).toMatchObject({ ending });
  });

  it.each([429, 500, 503, 529])(
    "takes a %i for a busy provider, and leaves the waiting to its caller",
    async (status) => {
      const before = fake.questions.length;
      const error = await ask({ status, retryAfter: 60 }).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(ModelBusy);
      expect([error.retryAfterMs, fake.questions.length - before]).toEqual([60_000, 1]);
    },
  );

  it("so too a server that is away", async () => {
    await expect(ask({}, { LLM_BASE_URL: `http://127.0.0.1:${await getPort()}` })).rejects.toBeInstanceOf(ModelBusy);
  });

  it("gives up on a silent server", async () => {
    await expect(ask(new Promise(() => {}), { LLM_TIMEOUT_SECONDS: "0.2" })).rejects.toThrow("no reply within");
  });

  it("keeps the key out of an error that repeats it", async () => {
    const error = await ask({}, { LLM_API_KEY: "wrong-key" }).catch((thrown) => thrown);
    expect(error.message).toMatch(/answered 401.*\[LLM_API_KEY]/);
    expect(error.message).not.toContain("wrong-key");
  });
});

it.each([{ status: 429, code: "insufficient_quota" }, { status: 400 }])("does not wait out %j", async (answer) => {
  answers = [answer];
  const error = await modelIn(fake.env())
    .ask(request)
    .catch((thrown) => thrown);
  expect([error instanceof ModelBusy, error.message]).toEqual([false, expect.stringContaining("Not now")]);
});

it("gives the limit as max_completion_tokens to a model that has refused max_tokens, and to no other", async () => {
  answers = [{ text: "{}" }];
  fake.statuses.length = 0;
  for (const model of ["gpt-5.2", "gpt-5.2", "o3", "llama3"]) await modelIn(fake.env(), model).ask(request);
  expect(fake.statuses).toEqual([400, 200, 200, 400, 200, 200]);
  expect(fake.questions.slice(-4).map((asked) => [asked.max_completion_tokens, asked.max_tokens])).toEqual([
    ...Array(3).fill([2000, undefined]),
    [undefined, 2000],
  ]);
});

it("shows a large whole number with its digits", () => {
  const prompt = [{ expression: "id", value: { $int: "1234567890123456789" } }];
  expect(buildRequest({ target: "new", allow }, { prompt }, caused(event()), 8000).data).toBe(
    '{"id":1234567890123456789}',
  );
});

describe("a context that is too short", () => {
  const instruction = { target: "new", allow };
  const prose = (words) => "The client retries its request when the server is slow. ".repeat(words / 10);

  async function tasksFor(notes, tokens, ollama) {
    const server = await startFakeModel(() => ({ text: { tasks: [{ title: "T" }] }, tokens }), ollama);
    onTestFinished(server.stop);
    const prompt = [{ text: "Read " }, { expression: "notes", value: notes }];
    const long = buildRequest(instruction, { prompt }, caused(event()), 32_000);
    return askForTasks(instruction, long, (asked) => modelIn(server.env()).ask(asked));
  }

  it.each([
    ["prose", prose(3800), { input: 4400, output: 20 }, { context: 4096 }],
    ["punctuation", "!?#%".repeat(3000), { input: 9000, output: 20 }, { context: 8192 }],
    ["a reply that fills it", prose(3000), { input: 3600, output: 600 }, { context: 4096 }],
    ["prose, on a server that gives only the count", prose(3800), { input: 2050, output: 20 }, undefined],
    ["Japanese, on such a server", "接続に失敗しました".repeat(780), { input: 2050, output: 20 }, undefined],
  ])("voids the reply: %s", async (_name, notes, tokens, ollama) => {
    await expect(tasksFor(notes, tokens, ollama)).rejects.toThrow(/did not see its assignment.*OLLAMA_CONTEXT_LENGTH/);
  });

  it.each([
    ["a prompt that just fits", prose(3000), { input: 3600, output: 400 }, { context: 4096 }],
    ["a long one in a long context", prose(3800), { input: 4400, output: 20 }, { context: 32_768 }],
    ["one that is mostly spaces", `a${" ".repeat(20_000)}b`, { input: 1100, output: 20 }, undefined],
    ["one in long Russian words", "пользователи приложения ".repeat(450), { input: 1200, output: 20 }, undefined],
    ["a server that does not count", prose(3800), { input: 0, output: 0 }, undefined],
  ])("is not suspected of %s", async (_name, notes, tokens, ollama) => {
    expect(await tasksFor(notes, tokens, ollama)).toEqual([{ title: "T" }]);
  });

  it.each([
    [4096, { status: "warning", message: expect.stringContaining("OLLAMA_CONTEXT_LENGTH=32000") }],
    [32_768, { status: "ok" }],
  ])("is found by doctor: %i", async (context, finding) => {
    const server = await startFakeModel(() => ({}), { context });
    onTestFinished(server.stop);
    expect(await checkModel(loadSettings(server.env(), "/nowhere"), [])).toMatchObject([finding]);
  });
});

it.each([
  [{}, null, "set LLM_MODEL and LLM_BASE_URL"],
  [{}, "named", "set LLM_BASE_URL"],
  [{ LLM_PROVIDER: "anthropic", ANTHROPIC_API_KEY: "left-over" }, "named", "set LLM_API_KEY"],
])("has no model with %j", (env, model, cure) => {
  expect(modelIn(env, model)).toEqual({ missing: `no model is configured: ${cure}` });
});
