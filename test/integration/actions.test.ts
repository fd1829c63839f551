/** Steps on a real Gitea: the built-in actions, the operator's, phases, rollback and the control of runs. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client, Connection } from "@temporalio/client";
import { afterAll, beforeAll, beforeEach, describe, expect, it } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { listActions } from "../../src/operations/actions.ts";
import { decideHeld } from "../../src/operations/held-steps.ts";
import { cancelRun, retryFailed, rollBackRun, setRunPaused } from "../../src/operations/run-control.ts";
import { showRun } from "../../src/operations/runs.ts";
import { syncFiles } from "../../src/operations/sync.ts";
import {
  actionFile,
  having,
  isRunning,
  manualDefinition,
  type Receiver,
  startReceiver,
  unique,
} from "../support/actions.ts";
import { fence, markdown } from "../support/definitions.ts";
import { recorded } from "../support/deliveries.ts";
import { type FaultProxy, startFaultProxy } from "../support/fault-proxy.ts";
import { gitea } from "../support/gitea.ts";
import { createInstance, type Instance } from "../support/instance.ts";
import { temporalAddress } from "../support/servers.ts";
import { endOf, queueRun, runToEnd, statuses, waitsFor } from "../support/steps.ts";

const TOKEN = "secret-token-0123456789";
const forge = gitea();
let instance: Instance;
let service: Awaited<ReturnType<Instance["start"]>>;
let receiver: Receiver;
let proxy: FaultProxy;
let org: string;

const caller = (keys = {}) =>
  actionFile({
    input: having({ path: "string" }),
    variables: ["SERVICE_URL"],
    http: "{{ variables.SERVICE_URL }}/{{ input.path }}",
    ...keys,
  });
const call = (path: string, more = {}) => ({ id: path, action: "web.call", with: { path }, ...more });
const paths = () => receiver.requests.map(({ url }) => url.slice(1));

function sync(prune = false) {
  return syncFiles(instance.store, loadSettings(instance.variables, instance.root), { what: "everything", prune });
}

/** Syncs a definition with this one rule, and gives its id. */
async function define(rule: object, frontmatter = {}) {
  const id = `d${unique()}`;
  instance.write({ [`activity-definitions/${id}.md`]: manualDefinition(rule, frontmatter) });
  expect((await sync()).problems).toEqual([]);
  return id;
}

async function freshRepo(...titles: string[]) {
  const repo = (await forge.api("POST", `/orgs/${org}/repos`, { name: `r${unique()}` })).full_name;
  for (const title of titles) await forge.api("POST", `/repos/${repo}/issues`, { title, body: "Theirs" });
  return { repo, get: (path: string) => forge.api("GET", `/repos/${repo}/issues${path}`) };
}

/** Makes the receiver hold `/wait` until the result is called. `/fail` always fails. */
function gate() {
  let open = () => {};
  const opened = new Promise<object>((resolve) => {
    open = () => resolve({});
  });
  receiver.answer = ({ url }) => (url === "/wait" ? opened : { status: url === "/fail" ? 400 : 200 });
  return open;
}

beforeAll(async () => {
  [receiver, proxy, org] = await Promise.all([startReceiver(), startFaultProxy(forge.url), forge.freshOrg()]);
  const copied = (from: string) => readFileSync(from, "utf8");
  instance = await createInstance({
    env: {
      GITEA_URL: proxy.url,
      GITEA_TOKEN: forge.token,
      SERVICE_URL: receiver.url,
      DOCS_SERVICE_URL: receiver.url,
      NOTIFY_URL_ON_CALL: `${receiver.url}/hooks/${TOKEN}`,
      TOKEN,
    },
    files: {
      "activity-definitions/release-checklist.md": copied("examples/release-checklist.md"),
      "actions/docs.publish.md": copied("actions/docs.publish.md"),
      "actions/docs.withdraw.md": copied("actions/docs.withdraw.md"),
      "actions/web.call.md": caller({ undo: { action: "web.back", with: { path: "undo-{{ input.path }}" } } }),
      "actions/web.back.md": caller(),
      "actions/web.persist.md": caller({ retry: { attempts: 3, delay: "50ms" } }),
      "actions/web.args.md": actionFile({
        input: having({ texts: { type: "array", items: { type: "string" } } }),
        command: { argv: ["printf", "<%s>", "{{ input.texts }}"], reads_options: false },
      }),
      "actions/web.leak.md": actionFile({
        input: having({ code: "integer" }),
        secrets: ["TOKEN"],
        command: { argv: ["sh", "-c", 'echo "got $TOKEN"; exit $1', "sh", "{{ input.code }}"] },
      }),
      "actions/web.sleep.md": actionFile({
        command: { argv: ["sh", "-c", "sleep 600 & echo $! >pid.tmp; mv pid.tmp pid; wait"] },
      }),
    },
  });
  service = await instance.start();
});
afterAll(() => Promise.all([instance?.remove(), receiver?.close(), proxy?.close()]));
beforeEach(() => {
  receiver.reset();
  proxy.reset();
  gate();
});

describe("the release checklist", () => {
  async function release() {
    const { repo, get } = await freshRepo();
    receiver.answer = () => ({ body: { id: "site-1", url: "https://docs.example/v1" } });
    const { body } = await instance.send(
      recorded("release-published", (payload) => {
        payload.repository.full_name = repo;
      }),
    );
    return { get, id: (await instance.runsOf(body.event_id))[0].id };
  }

  it("makes a parent, linked children, and a comment with the HTTP call's output", async () => {
    const { get, id } = await release();
    expect(await endOf(instance, id)).toMatchObject({ status: "completed", progress: { done: 7, total: 7 } });
    expect((await get("/1/dependencies")).map(({ number }) => number).sort()).toEqual([2, 3]);
    expect(await get("/1/comments")).toMatchObject([
      { body: expect.stringContaining("is at https://docs.example/v1") },
    ]);
    expect(paths()).toEqual(["sites"]);
  });

  it("undoes each step once when the last fails and the worker is killed during the rollback", async () => {
    proxy.next(
      { status: 422, body: { message: "refused" } },
      ({ method, path }) => method === "POST" && path.endsWith("/comments"),
    );
    proxy.next("hold", ({ method }) => method === "PATCH");
    const { get, id } = await release();
    await expect.poll(proxy.heldCount).toBe(1);
    expect((await showRun(instance.store, id)).status).toBe("rolling_back");
    await service.stop("SIGKILL");
    // Gitea carries out the request, and nobody hears of it.
    await proxy.release();
    service = await instance.start();

    const run = await endOf(instance, id);
    expect(run).toMatchObject({ status: "rolled_back", error: expect.stringContaining("refused") });
    const undone = ["docs", "link_announce", "link_packages", "announce", "packages", "parent"];
    expect(statuses(run).slice(6)).toEqual(["report failed", ...undone.map((step) => `undo ${step} done`)]);
    expect(receiver.requests.map(({ method, url }) => `${method} ${url}`)).toEqual([
      "POST /sites",
      "DELETE /sites/site-1",
    ]);
    expect(await get("?state=all")).toMatchObject(Array(3).fill({ state: "closed" }));
    const counts = async (number: number, type: string) =>
      (await get(`/${number}/timeline`)).filter((entry) => entry.type === type).length;
    expect(await Promise.all([1, 2, 3].map((number) => counts(number, "close")))).toEqual([1, 1, 1]);
    expect(await counts(1, "remove_dependency")).toBe(2);
  });
});

describe("the operator's actions", () => {
  it("get an event's text as one argument, and as one part of an address", async () => {
    const rule = `id: main
steps:
  - { action: web.args, with: { texts: "{{ event.issue_body.split('|') }}" } }
  - { action: web.call, with: { path: "{{ event.issue_title }}" } }`;
    const definition = markdown("trigger: { type: event, event_type: gitea.issue.opened }", fence("rule", rule));
    instance.write({ "activity-definitions/copy.md": definition, "actions/x": "still here" });
    await sync();
    const [run] = await instance.deliver(
      recorded("issue-opened", ({ issue }) =>
        Object.assign(issue, { title: "../a?b=1", body: "; rm -rf x|$(id)|--help" }),
      ),
    );
    expect(run.steps[0].output).toEqual({ text: "<; rm -rf x><$(id)><--help>" });
    expect(existsSync(join(instance.root, "actions/x"))).toBe(true);
    expect(paths()).toEqual(["..%2Fa%3Fb%3D1"]);
  });

  it("are retried with one idempotency key, as often as they allow", async () => {
    receiver.answer = () => ({ status: receiver.requests.length < 5 ? 500 : 200 });
    const id = await queueRun(instance, await define({ steps: [call("a", { action: "web.persist" })] }));
    expect(await endOf(instance, id)).toMatchObject({
      error: expect.stringContaining("after 3 attempts"),
      steps: [{ code: 500 }],
    });
    await retryFailed(instance.store, id);
    expect((await endOf(instance, id)).status).toBe("completed");
    expect(receiver.requests.map(({ headers }) => headers["x-activity-attempt"])).toEqual(["1", "2", "3", "1", "2"]);
    expect(new Set(receiver.requests.map(({ headers }) => headers["idempotency-key"])).size).toBe(1);
  });

  it("keep their secrets out of the ledger and the log, and all that they say out of Temporal's history", async () => {
    const steps = [0, 1].map((code) => ({ action: "web.leak", with: { code } }));
    const run = await runToEnd(instance, await define({ steps }));
    expect(run.steps).toMatchObject([
      { output: { text: "got [TOKEN]" } },
      { error: expect.stringContaining("got [TOKEN]") },
    ]);

    const connection = await Connection.connect({ address: temporalAddress() });
    const handle = new Client({ connection, namespace: instance.namespace }).workflow.getHandle(run.id);
    await expect(handle.result()).rejects.toThrow();
    const { events } = await handle.fetchHistory().finally(() => connection.close());
    const history = JSON.stringify(events).replace(/"data":"([^"]*)"/g, (_, data) => atob(data));
    expect(history).toContain("web.leak failed");
    expect(history).not.toContain("got ");
    expect(history).toContain("activity-core.capability.web");
    expect(history + service.output() + JSON.stringify(run)).not.toContain(TOKEN);
  });

  it("run as their run's revision had them, and keep their last good version", async () => {
    const version = (path: string, keys = {}) => ({
      "actions/web.v.md": caller({ http: `{{ variables.SERVICE_URL }}/${path}`, ...keys }),
    });
    instance.write(version("old"));
    const definition = await define({ steps: [call("wait"), { action: "web.v" }] });
    const open = gate();
    const id = await queueRun(instance, definition);
    await expect.poll(paths).toEqual(["wait"]);
    instance.write(version("new"));
    expect((await sync()).changes).toEqual([{ kind: "action", name: "web.v@1", change: "updated" }]);
    open();
    await endOf(instance, id);

    instance.write(version("broken", { timeout: "soon" }));
    expect(await sync()).toMatchObject({ changes: [], kept: ["web.v@1"], problems: [{ severity: "error" }] });
    await runToEnd(instance, definition);
    expect(paths()).toEqual(["wait", "old", "wait", "new"]);

    instance.write(version("retired", { status: "retired" }));
    expect((await sync()).kept).toEqual([definition]);
    expect((await runToEnd(instance, definition)).error).toContain("its status is retired");
    instance.write({ "actions/web.v.md": null, [`activity-definitions/${definition}.md`]: null });
    expect((await sync()).changes).toContainEqual({ kind: "action", name: "web.v@1", change: "removed" });
  });

  it("outlast the loss of their whole folder, unless the sync prunes", async () => {
    const settings = loadSettings({ ...instance.variables, ACTION_DIRS: "more" }, instance.root);
    instance.write({ "more/web.more.md": caller() });
    await syncFiles(instance.store, settings, { what: "everything" });
    expect(await sync()).toMatchObject({ changes: [], problems: [{ file: "more" }] });
    expect((await sync(true)).changes).toEqual([{ kind: "action", name: "web.more@1", change: "removed" }]);
  });

  it("are listed with the built-in ones, in pages", async () => {
    const { items, next } = await instance.json("actions", "--limit", "3");
    expect(items[1]).toMatchObject({
      id: "docs.publish@1",
      status: "published",
      runner: "http",
      workers: expect.any(Array),
    });
    const rest = await listActions(instance.store, { cursor: next });
    expect(rest).toMatchObject({
      next: null,
      items: expect.arrayContaining([expect.objectContaining({ id: "notify@1" })]),
    });
    expect(rest.items.map(({ id }) => id)).not.toContain(next);
  });

  it("count against the caps", async () => {
    const rule = { for_each: ["a", "b"], steps: [{ action: "web.call", with: { path: "{{ item }}" } }] };
    const id = await queueRun(instance, await define(rule, { governance: { max_tasks_per_run: 1 } }));
    await waitsFor(instance, id, "max_tasks_per_run");
    await expect.poll(paths).toHaveLength(1);
    await decideHeld(instance.store, id, "release");
    await endOf(instance, id);
    expect(paths().sort()).toEqual(["a", "b"]);
  });
});

describe("notify", () => {
  const notifying = (channel: string) =>
    define(
      { steps: [{ action: "notify", with: { channel, text: "<!here> {{ params.text }}" } }] },
      { params: { text: { type: "string" } } },
    );

  it("waits out a rate limit, and sends copied text inert", async () => {
    receiver.answer = () =>
      receiver.requests.length === 1 ? { status: 429, headers: { "retry-after": "1" } } : { body: "ok" };
    expect((await runToEnd(instance, await notifying("#on-call"), { text: "<!channel>" })).status).toBe("completed");
    expect(receiver.requests).toMatchObject(Array(2).fill({ body: '{"text":"<!here> &lt;!channel&gt;"}' }));
  });

  it("does not repeat a message that may have arrived, nor show the address", async () => {
    receiver.answer = ({ url }) => ({ status: 500, body: `error at ${url}` });
    const { error } = await runToEnd(instance, await notifying("on-call"), { text: "a" });
    expect(error).toContain("error at [NOTIFY_URL_ON_CALL]. The message may have been posted");
    expect(receiver.requests).toHaveLength(1);
    expect((await runToEnd(instance, await notifying("ops"), { text: "a" })).error).toContain("Set NOTIFY_URL_OPS");
  });
});

describe("phases", () => {
  const after = { on_success: [call("good")], on_failure: [call("bad")], always: [call("last")] };

  it("follow a success, whose steps read earlier ones, and their own failure is only logged", async () => {
    const steps = [
      call("a"),
      call("b", { condition: "steps.a.code != 200" }),
      call("c", { condition: "steps.b.status == 'skipped'" }),
    ];
    const run = await runToEnd(instance, await define({ steps, ...after, on_success: [call("fail"), call("good")] }));
    expect(run).toMatchObject({ status: "completed", error: null });
    expect(paths()).toEqual(["a", "c", "fail", "good", "last"]);
  });

  it("follow a failure, and `retry` goes on from it", async () => {
    const on_failure = [call("bad", { with: { path: "bad-{{ steps.fail.code }}" } })];
    const run = await runToEnd(
      instance,
      await define({ steps: [call("a"), call("fail"), call("b")], ...after, on_failure }),
    );
    expect(run.status).toBe("failed");
    expect(paths()).toEqual(["a", "fail", "bad-400", "last"]);
    receiver.reset();
    await retryFailed(instance.store, run.id);
    expect((await endOf(instance, run.id)).status).toBe("completed");
    expect(paths()).toEqual(["fail", "b", "good"]);
  });
});

describe("rollback", () => {
  it("compensates for each issue action", async () => {
    const { repo, get } = await freshRepo("One", "Two", "Three");
    await forge.api("POST", `/repos/${repo}/issues/1/dependencies`, { owner: org, repo: repo.split("/")[1], index: 3 });
    const steps = [
      {
        action: "issue.update",
        with: {
          repo,
          number: 1,
          title: "Changed",
          body: "Ours",
          add_labels: ["x"],
          add_assignees: [forge.user],
          due: "2030-01-02",
        },
      },
      { action: "issue.comment", with: { repo, number: 1, body: "Hello" } },
      { action: "issue.link", with: { repo, number: 1, other: 3 } },
      { action: "issue.unlink", with: { repo, number: 1, other: 2 } },
      { action: "issue.unlink", with: { repo, number: 1, other: 3 } },
      { action: "issue.close", with: { repo, number: 2, comment: "Closing" } },
      { action: "issue.upsert", with: { repo, key: "k", title: "Keyed" } },
      call("wait"),
      call("fail"),
    ];
    const open = gate();
    const id = await queueRun(instance, await define({ steps, rollback: "compensate" }));
    await expect.poll(paths).toEqual(["wait"]);
    const changed = { title: "Changed", labels: [{ name: "x" }], assignees: [{ login: forge.user }], comments: 1 };
    expect(await Promise.all(["/1", "/2", "/1/dependencies"].map(get))).toMatchObject([
      changed,
      { state: "closed" },
      [],
    ]);
    open();

    expect((await endOf(instance, id)).status).toBe("rolled_back");
    expect(await Promise.all(["/1", "/2", "/4", "/1/dependencies"].map(get))).toMatchObject([
      { title: "One", body: "Theirs", labels: [], assignees: null, due_date: null, comments: 0 },
      { state: "open" },
      { state: "closed" },
      [{ number: 3 }],
    ]);
  });

  it("restores a snapshot, but for what a person has changed since", async () => {
    const { repo, get } = await freshRepo("One");
    const update = (fields: object) => ({ action: "issue.update", with: { repo, number: 1, ...fields } });
    const steps = [update({ title: "Ours", body: "First" }), update({ body: "Second" }), call("wait"), call("fail")];
    const open = gate();
    const id = await queueRun(instance, await define({ steps, rollback: "snapshot" }));
    await expect.poll(paths).toEqual(["wait"]);
    await forge.api("PATCH", `/repos/${repo}/issues/1`, { title: "A person's" });
    open();
    const run = await endOf(instance, id);
    expect(run.status).toBe("rolled_back");
    expect(run.steps.flatMap(({ losses }) => losses)).toEqual([expect.stringContaining("changed the title")]);
    expect(await get("/1")).toMatchObject({ title: "A person's", body: "Theirs" });
    expect(paths()).toEqual(["wait", "fail"]);
  });

  it.each([
    ["compensate", "rolled_back", ["undo-a", "last"]],
    ["keep", "failed", ["last"]],
  ] as const)("waits for an operator, who says %s", async (choice, status, calls) => {
    const rule = { steps: [call("a"), call("fail")], always: [call("last")], rollback: "manual" };
    const id = await queueRun(instance, await define(rule));
    await waitsFor(instance, id, "an operator");
    await rollBackRun(instance.store, id, choice);
    expect((await endOf(instance, id)).status).toBe(status);
    expect(paths()).toEqual(["a", "fail", ...calls]);
  });

  it("goes on past an undo that fails, which `retry` then finishes", async () => {
    receiver.answer = ({ url }) => ({ status: url === "/fail" || url === "/undo-b" ? 400 : 200 });
    const run = await runToEnd(
      instance,
      await define({ steps: ["a", "b", "fail"].map((path) => call(path)), rollback: "compensate" }),
    );
    expect(run.status).toBe("failed");
    expect(paths()).toEqual(["a", "b", "fail", "undo-b", "undo-a"]);
    receiver.reset();
    await retryFailed(instance.store, run.id);
    expect((await endOf(instance, run.id)).status).toBe("rolled_back");
    expect(paths()).toEqual(["undo-b"]);
  });
});

describe("an operator", () => {
  it("cancels a running command, after which only the cleanup runs", async () => {
    const rule = {
      steps: [{ id: "slow", action: "web.sleep" }, call("b")],
      on_failure: [call("bad")],
      always: [call("last")],
    };
    const id = await queueRun(instance, await define(rule));
    const file = join(instance.root, "actions/pid");
    await expect.poll(() => existsSync(file)).toBe(true);
    await instance.json("cancel", id);
    const run = await endOf(instance, id);
    expect([run.status, ...statuses(run)]).toEqual([
      "cancelled",
      "slow cancelled",
      "b cancelled",
      "bad cancelled",
      "last done",
    ]);
    expect(isRunning(Number(readFileSync(file, "utf8")))).toBe(false);
  });

  it("pauses a run between steps, continues it, and rolls it back after a cancel", async () => {
    let open = gate();
    const steps = [call("wait"), call("b"), call("wait", { id: "again" })];
    const id = await queueRun(instance, await define({ steps }));
    await expect.poll(paths).toEqual(["wait"]);
    await setRunPaused(instance.store, id, true);
    open();
    await waitsFor(instance, id, "continue");
    expect(paths()).toEqual(["wait"]);

    open = gate();
    await setRunPaused(instance.store, id, false);
    await expect.poll(paths).toEqual(["wait", "b", "wait"]);
    await cancelRun(instance.store, id);
    expect((await endOf(instance, id)).status).toBe("cancelled");
    await rollBackRun(instance.store, id, "compensate");
    expect((await endOf(instance, id)).status).toBe("rolled_back");
    expect(paths().slice(3)).toEqual(["undo-b", "undo-wait"]);
  });
});
