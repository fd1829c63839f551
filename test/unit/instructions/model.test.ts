import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { buildRequest } from "../../../src/language/instructions/request.ts";
import { modelFor } from "../../../src/run/instructions/model.ts";
import { loadSettings } from "../../../src/settings.ts";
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

  it("tries again after a 429, and then gives up", async () => {
    expect(await ask([{ status: 429 }, { text: "{}" }])).toMatchObject({ text: "{}" });
    await expect(ask({ status: 429 })).rejects.toThrow("answered 429: Not now");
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

it.each([
  [{}, null, "set LLM_MODEL and LLM_BASE_URL"],
  [{}, "named", "set LLM_BASE_URL"],
  [{ LLM_PROVIDER: "anthropic", ANTHROPIC_API_KEY: "left-over" }, "named", "set LLM_API_KEY"],
])("has no model with %j", (env, model, cure) => {
  expect(modelIn(env, model)).toEqual({ missing: `no model is configured: ${cure}` });
});
