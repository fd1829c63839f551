/** The limits that need a server. The service has a small heap. `unit/limits.test.ts` has the others. */
import { execFileSync } from "node:child_process";
import { readdirSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { DAY, SECOND } from "../../src/common/duration.ts";
import { loadSettings } from "../../src/config/settings.ts";
import { fetchSnapshot, tipOf } from "../../src/operations/repositories/fetch.ts";
import { createRefusalLog } from "../../src/store/deliveries.ts";
import { recordSkip } from "../../src/store/schedules.ts";
import { actionFile, manualDefinition, startReceiver } from "../support/actions.ts";
import { BUILD_ENV, BUILD_FILES, buildDefinition, sendBuild } from "../support/builds.ts";
import { trigger } from "../support/calendar.ts";
import { fence, markdown } from "../support/definitions.ts";
import { API_TOKEN, createInstance, type Instance } from "../support/instance.ts";
import { runToEnd } from "../support/steps.ts";

const MIB = 1024 * 1024;
const receiver = await startReceiver();
let instance: Instance;

const onTag = markdown(
  "trigger: { type: event, event_type: gitea.tag.created }",
  fence("rule", "id: a\ntask: { title: T }"),
);

beforeAll(async () => {
  instance = await createInstance({
    env: { ...BUILD_ENV, NOTIFY_URL: receiver.url },
    files: {
      ...BUILD_FILES,
      ...buildDefinition("burst", { title: "T" }, { trigger: { debounce: { wait: "1h" } } }),
      ...Object.fromEntries([1, 2, 3, 4, 5, 6, 7, 8, 9, 10].map((n) => [`activity-definitions/tag${n}.md`, onTag])),
      "activity-definitions/chat.md": manualDefinition({
        steps: { action: "notify", with: { text: "a".repeat(MIB / 2) } },
      }),
      "activity-definitions/hoard.md": manualDefinition({ steps: { action: "hoard" } }),
      "actions/hoard.md": actionFile({ function: "./hoard.mjs" }),
      "actions/hoard.mjs":
        "export default () => Array.from({ length: 20 }, () => new Array(2 ** 24).fill(0.5)).length;",
    },
  });
  await instance.start();
});
afterAll(() => Promise.all([instance.remove(), receiver.close()]));

async function ask(at: string, body?: object) {
  const [method, path] = at.split(" ");
  const headers = { authorization: `Bearer ${API_TOKEN}` };
  const response = await fetch(instance.url + path, { method, headers, body: JSON.stringify(body) });
  return `${response.status} ${await response.text()}`;
}

const file = (length = 0) => ({ path: "a.md", content: "a".repeat(length) });

test.each([
  ["a check's size", "POST /api/check", { files: [file(17 * MIB)] }, /^413/],
  ["a backtest's size", "POST /api/backtest", { files: [file(17 * MIB)] }, /^413/],
  ["an event's size", "POST /api/events", file(26 * MIB), /^413/],
  ["a check's files", "POST /api/check", { files: Array(100_000).fill(file()) }, /^400.*at most 10000 files/],
  ["a backtest's period", "POST /api/backtest", { files: [file()], since: "4000d" }, /^400.*10 years/],
  ["a filter", `GET /api/events?type=${"a".repeat(10_000)}`, undefined, /^400.*2000/],
  ["an id", `GET /api/runs/${"a".repeat(10_000)}`, undefined, /^414/],
  ["the periods of a chart", "GET /api/activity?count=1000000", undefined, /^400.*168/],
  ["the wait for a run", "POST /api/definitions/chat/run", { wait: 61 }, /^400.*60/],
  ["the wait for a test delivery", "POST /api/connect", { forge: "gitea", name: "acme", wait: 61 }, /^400.*60/],
])("the API refuses past its limit: %s", async (_limit, at, body, refusal) => {
  expect(await ask(at, body)).toMatch(refusal);
});

test("the console refuses a large form", async () => {
  const body = new URLSearchParams({ token: "a".repeat(65 * 1024) });
  expect((await fetch(`${instance.url}/sign-in`, { method: "POST", body })).status).toBe(413);
});

test.each([
  ["next chat --count 10001", "1 to 10000"],
  ["run chat --batch batch.jsonl --max-parallel 101", "1 to 100."],
])("%s is refused", async (command, refusal) => {
  instance.write({ "batch.jsonl": "{}" });
  expect(await instance.cli(command.split(" "))).toMatchObject({ code: 2, stderr: expect.stringContaining(refusal) });
});

test("a replay of too many runs queues none", async () => {
  await instance.db.$executeRaw`
    INSERT INTO events (id, publisher, type, version, timestamp, attributes, incomplete, chain, revision)
    SELECT n, 'old', 'gitea.tag.created', 1, now(), '{"repo_full_name": "acme/app"}', '{}', '{}', 1
    FROM generate_series(1, 10000) n`;
  expect(await ask("POST /api/replay", { since: "1d" })).toMatch(/^400.*over 50000 runs/);
  expect(await instance.db.activityRun.count()).toBe(0);
});

test("a burst that has 1,000 events takes no more", async () => {
  const runOfNext = async () => (await instance.runsOf(await sendBuild(instance, { kind: "burst" })))[0];
  const { id, event_seqs } = await runOfNext();
  await instance.db.activityRun.update({ where: { id }, data: { event_seqs: Array(999).fill(event_seqs[0]) } });
  expect((await runOfNext()).event_seqs).toHaveLength(1000);
  expect((await runOfNext()).event_seqs).toHaveLength(1);
});

test("a function that takes over 1 GiB fails its step, and a long chat message is cut", async () => {
  expect(await runToEnd(instance, "hoard")).toMatchObject({
    status: "failed",
    error: expect.stringContaining("heap limit"),
  });
  expect(await runToEnd(instance, "chat")).toMatchObject({ status: "completed" });
  expect(JSON.parse(receiver.requests[0].body).text).toHaveLength(40_000);
});

test("of a flood of refused deliveries 200 are kept, which push out no other status", async () => {
  const log = createRefusalLog(instance.db);
  log.add({ source: "gitea", status: 422, reason: "signed" });
  for (const _ of [1, 2]) {
    for (let count = 0; count < 50_000; count++) log.add({ source: "gitea", status: 401, reason: "unsigned" });
    await log.flush();
  }
  const kept = (status: number) => instance.db.refusedDelivery.count({ where: { status } });
  expect([await kept(401), await kept(422)]).toEqual([200, 1]);
});

test("the latest 100 skips of a schedule are kept", async () => {
  const daily = trigger({ type: "interval", every: "1d" });
  for (let day = 0; day < 105; day++) await recordSkip(instance.db, "a", daily, day * DAY, (day + 1) * DAY, "missed");
  const { _count, _min } = await instance.db.scheduleSkip.aggregate({ _count: true, _min: { first_at: true } });
  expect([_count, _min.first_at]).toEqual([100, new Date(6 * DAY)]);
});

describe("a git source", () => {
  const settings = () => loadSettings(instance.variables, instance.root);
  const at = (url: string) => ({ name: "team", url, branch: "main", folder: "" });

  /** Starts `read` on a server that never answers, and waits until git has asked it. */
  async function stalled(read: typeof tipOf | typeof fetchSnapshot) {
    const asked = new Promise((resolve) => {
      receiver.answer = () => new Promise(() => resolve(null));
    });
    const refusal = read(settings(), at(`${receiver.url}/team.git`)).catch((error) => error.message);
    await asked;
    return { refusal };
  }

  test("is refused for too many files", async () => {
    const folder = join(instance.root, "team.git");
    const files = Array.from({ length: 20_000 }, (_, index) => `M 644 :1 ${index}.md\n`).join("");
    const input = `blob\nmark :1\ndata 0\ncommit refs/heads/main\ncommitter T <t@example.com> 0 +0000\ndata 0\n${files}`;
    execFileSync("git", ["init", "-q", "--bare", folder]);
    execFileSync("git", ["-C", folder, "fast-import", "--quiet"], { input });
    await expect(fetchSnapshot(settings(), at(folder))).rejects.toThrow("more than 10000 Markdown files");
  });

  test.each([
    [20, tipOf],
    [120, fetchSnapshot],
  ])("is given up after %i seconds", async (seconds, read) => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
    const { refusal } = await stalled(read);
    vi.advanceTimersByTime(seconds * SECOND);
    expect(await refusal).toContain(`more than ${seconds} seconds`);
  });

  test("is given up when its pack grows past 256 MiB", async () => {
    const { refusal } = await stalled(fetchSnapshot);
    const scratch = join(settings().ACTIVITY_DATA_DIR, "repositories");
    const pack = join(scratch, readdirSync(scratch)[0], "objects/pack/arriving");
    writeFileSync(pack, "");
    truncateSync(pack, 257 * MIB);
    expect(await refusal).toContain("more than 256 MiB");
  });
});
