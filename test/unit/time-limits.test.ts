/** Whoever stays silent is given up at the stated time, and no sooner. */
import { once } from "node:events";
import { existsSync, readFileSync, statSync, truncateSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { afterAll, afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { createReadiness } from "../../src/api/readiness.ts";
import { createServer } from "../../src/api/server.ts";
import { loadSettings } from "../../src/config/settings.ts";
import { readState } from "../../src/local-servers/lifecycle/server.ts";
import { share } from "../../src/local-servers/lifecycle/share.ts";
import { attempt } from "../../src/operations/doctor/attempt.ts";
import { checkModel, diagnoseTracker } from "../../src/operations/doctor/outside.ts";
import { runProcessGroup } from "../../src/worker/actions/operator/process.ts";
import { contextReader } from "../../src/worker/context/reader.ts";
import { isRunning, startReceiver } from "../support/actions.ts";
import { stopClock } from "../support/clock.ts";
import { folderWith } from "../support/definitions.ts";

const never = () => new Promise<never>(() => {});
const eventually = <Value>(read: () => Value) => expect.poll(read, { timeout: 30_000, interval: 10 });
afterEach(() => void vi.useRealTimers().restoreAllMocks());

/** Moves the faked timers to `ms`, at which `work` has to end and not before. */
async function endsAt<Result>(ms: number, work: Promise<Result>) {
  const ended = vi.fn();
  void work.then(ended);
  await vi.advanceTimersByTimeAsync(ms - 1);
  expect(ended).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(ended).toHaveBeenCalled();
  return work;
}

test("/readyz gives a server 1.5 seconds", async () => {
  vi.useFakeTimers();
  expect(await endsAt(1500, createReadiness(["api"], { Postgres: never })())).toEqual(["Postgres cannot be reached"]);
});

test("doctor gives a server 20 seconds", async () => {
  vi.useFakeTimers();
  expect(await endsAt(20_000, attempt("Check it.", never))).toEqual([
    { status: "failed", message: "Check it. (no answer within 20 s)" },
  ]);
});

describe("over HTTP", async () => {
  const silent = await startReceiver();
  silent.answer = never;
  afterAll(silent.close);

  const variables = { GITEA_URL: silent.url, GITEA_TOKEN: "a-token", LLM_BASE_URL: silent.url, LLM_MODEL: "a" };
  const settings = loadSettings({ ...variables, TRACKER_TIMEOUT_SECONDS: "7" }, "/nowhere");
  const read = (source) => contextReader(settings).fetchContext({ tracker: "gitea", ...source });

  test.each([
    ["doctor's request to a model", 20, () => checkModel(settings, [])],
    ["doctor's request to a forge", 7, () => diagnoseTracker(settings, settings.trackers[0], null)],
    ["a file", 7, () => read({ type: "repo-file", repo: "acme/app", path: "a", ref: null })],
    ["a list", 70, () => read({ type: "repos", org: "acme" })],
  ])("%s is given up after %i seconds, with TRACKER_TIMEOUT_SECONDS=7", async (_what, seconds, ask) => {
    // Fake timers do not reach this one.
    const late = new AbortController();
    const timeout = vi.spyOn(AbortSignal, "timeout").mockReturnValue(late.signal);
    silent.requests.length = 0;
    const outcome = ask().catch((error) => error);
    await eventually(() => silent.requests).toHaveLength(1);
    late.abort(new Error("did not answer in time"));
    expect((await outcome).message).toContain("did not answer in time");
    expect(timeout.mock.calls).toEqual([[seconds * 1000]]);
  });
});

test("the HTTP server allows 10 seconds for headers, 30 for a request, and 10 when it closes", async () => {
  const app = createServer({} as any, [async (routes) => void routes.get("/slow", never)]);
  const { port } = new URL(await app.listen({ host: "127.0.0.1", port: 0 }));
  // Node times these two on a clock of its own. `api/server.test.ts` has the 408, with shorter ones.
  expect(app.server).toMatchObject({ headersTimeout: 10_000, requestTimeout: 30_000 });
  const socket = connect(Number(port), "127.0.0.1").on("error", () => {});
  socket.write("GET /slow HTTP/1.1\r\nHost: test\r\n\r\n");
  const [request] = await once(app.server, "request");

  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const closed = app.close();
  while (app.server.listening) await new Promise(setImmediate);
  const cut = [9999, 1].map((ms) => vi.advanceTimersByTime(ms) && request.socket.destroyed);
  socket.destroy();
  await closed;
  expect(cut).toEqual([false, true]);
});

test("a command that ignores SIGTERM is killed 2 seconds later", async () => {
  const folder = folderWith({});
  const clock = stopClock();
  const stop = new AbortController();
  const script = "trap 'touch asked' TERM; echo $$ > new; mv new pid; while :; do sleep 1; done";
  const invocation: any = { folder, signal: stop.signal };
  const ended = runProcessGroup({ argv: ["sh", "-c", script], stdin: "", outputOn: 1 }, invocation).catch(
    (error) => error,
  );
  await eventually(() => existsSync(join(folder, "pid"))).toBe(true);
  const pid = Number(readFileSync(join(folder, "pid"), "utf8"));

  stop.abort(new Error("cancelled"));
  await eventually(() => existsSync(join(folder, "asked"))).toBe(true);
  expect(isRunning(pid)).toBe(true);
  await clock.wake();
  expect([await ended, clock.elapsed()]).toEqual([stop.signal.reason, 2000]);
  await eventually(() => isRunning(pid)).toBe(false);
});

describe("a managed server", () => {
  async function serve(home: string) {
    const prepare = vi.fn(async () => ({ command: ["sh", "-c", "echo ready; exec sleep 600"] }));
    const server = { title: "It", home, ports: [], readyText: /ready/, stopSignal: "SIGTERM" as const, prepare };
    const { release } = await share(server, () => {});
    onTestFinished(release);
    return { prepare, release };
  }

  test("that cannot start again is tried with pauses of up to 30 seconds", async () => {
    const home = folderWith({});
    const { prepare, release } = await serve(home);
    const clock = stopClock();
    const tries = [];
    prepare.mockImplementation(async () => {
      tries.push(clock.elapsed() / 1000);
      throw new Error("The disk is full");
    });
    process.kill(readState(home).process.pid, "SIGKILL");
    while (tries.length < 8) {
      await clock.wake();
      await eventually(clock.sleeping).toBe(1);
    }
    await release();
    expect(tries.slice(1).map((at, index) => at - tries[index])).toEqual([1, 2, 4, 8, 16, 30, 30]);
  });

  test.each([
    [5_000_000, false],
    [5_000_001, true],
  ])("whose log has %i bytes starts a new one: %s", async (bytes, rotated) => {
    const log = join(folderWith({ "server.log": "" }), "server.log");
    truncateSync(log, bytes);
    await (await serve(join(log, ".."))).release();
    expect([existsSync(`${log}.old`), statSync(log).size < 100]).toEqual([rotated, rotated]);
  });
});
