/** A model's provider that is busy, and Discord as its API reference describes it. */
import { afterAll, beforeEach, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../../src/common/duration.ts";
import { setPaused } from "../../../src/operations/definitions.ts";
import { startReceiver } from "../../support/actions.ts";
import { type Clock, stopClock } from "../../support/clock.ts";
import { fence, markdown } from "../../support/definitions.ts";
import { type Answer, startFakeModel } from "../../support/fake-model.ts";
import { definitionFile } from "../../support/manual.ts";
import { COMPLETED, createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";

let answer: Answer;
const [model, discord] = await Promise.all([startFakeModel(() => answer), startReceiver()]);
const HOOK = "/api/webhooks/123456789012345678/example-token_1";
const notify = { action: "notify", with: { channel: "{{ params.channel }}", text: "{{ params.text }}" } };
const stage = await createStage(
  {
    "activity-definitions/asking.md": markdown(
      "trigger: { type: manual }",
      fence("instruction", "id: read\nprompt: Read\nallow: { repos: [acme/app] }"),
    ),
    ...definitionFile(
      "chat",
      { params: { channel: { type: "string" }, text: { type: "string" } } },
      { steps: [notify] },
    ),
  },
  {
    ...model.env(),
    NOTIFY_URL_PASTED: discord.url + HOOK,
    NOTIFY_URL_SLACK: `${discord.url}${HOOK}/slack`,
    NOTIFY_URL_THREAD: `${discord.url}${HOOK}?thread_id=5`,
  },
);
const { db, pass, stepOf } = stage;
afterAll(() => {
  model.stop();
  return Promise.all([stage.remove(), discord.close()]);
});

let clock: Clock;
beforeEach(() => {
  model.questions.length = 0;
  clock = stopClock();
});

test("a call waits as long as the provider asks, costs nothing meanwhile, and is held by a pause", async () => {
  answer = { status: 429, retryAfter: 90 };
  const id = await queueRun(stage, "asking");
  expect(await pass(id)).toMatchObject({ waitMs: 90 * SECOND });
  expect((await stepOf(id)).wait_detail).toContain("answered 429");
  expect(await db.modelCall.findMany()).toMatchObject([{ tokens: 0 }]);

  answer = { text: { tasks: [] } };
  await setPaused(stage.store, "asking", "ana");
  clock.advance(90 * SECOND);
  await pass(id);
  expect(model.questions).toHaveLength(1);
  await setPaused(stage.store, "asking", null);
  expect(await pass(id)).toMatchObject(COMPLETED);
});

test("the pauses grow to a minute, and after an hour the run fails", async () => {
  answer = { status: 529 };
  const id = await queueRun(stage, "asking");
  const pauses = [];
  for (const ms of [0, 20 * SECOND, 10 * MINUTE]) {
    clock.advance(ms);
    pauses.push((await pass(id)).waitMs);
  }
  expect(pauses).toEqual([SECOND, 10 * SECOND, MINUTE]);
  clock.advance(HOUR);
  expect(await pass(id)).toMatchObject({ status: "failed", error: expect.stringMatching(/for an hour.*answered 529/) });
});

test.each([
  ["pasted", `${HOOK}/slack`],
  ["slack", `${HOOK}/slack`],
  ["thread", `${HOOK}/slack?thread_id=5`],
])("Discord gets a message that it takes, at the address `%s`", async (channel, url) => {
  discord.answer = ({ url, body }) => {
    const content = JSON.parse(body)[url.includes("/slack") ? "text" : "content"];
    if (!content) return { status: 400, body: { message: "Cannot send an empty message", code: 50006 } };
    return content.length > 2000 ? { status: 400, body: { message: "Invalid Form Body", code: 50035 } } : {};
  };
  const id = await queueRun(stage, "chat", { channel, text: `a${"🙂".repeat(1500)}` });
  expect(await pass(id)).toMatchObject(COMPLETED);
  expect(discord.requests.at(-1)).toMatchObject({ url, body: JSON.stringify({ text: `a${"🙂".repeat(999)}` }) });
  expect((await stepOf(id)).warnings).toEqual(["The text was cut to 2000 characters."]);
});
