/** The API and the console run in this process, so that all their routes can be listed. A child does the other roles. */

import { execFile } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { Ajv2020 } from "ajv/dist/2020.js";
import { Command } from "commander";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type App, startApp } from "../../src/app/app.ts";
import { packagePath } from "../../src/common/package-root.ts";
import { loadSettings } from "../../src/config/settings.ts";
import { FORMS } from "../../src/console/pages/index.ts";
import { SCOPES } from "../../src/store/tokens.ts";
import { createLogger } from "../../src/telemetry/log.ts";
import { BUILD_ENV, BUILD_FILES, buildDefinition, sendBuild } from "../support/builds.ts";
import { fence, markdown } from "../support/definitions.ts";
import { API_TOKEN, createInstance, type Instance } from "../support/instance.ts";

const routes: { method: string; url: string; scope?: string; command?: string }[] = [];
subscribe("fastify.initialization", ({ fastify }: any) =>
  fastify.addHook("onRoute", ({ method, url, config }) => routes.push({ method, url, ...config })),
);

let instance: Instance;
let app: App;
let service: Awaited<ReturnType<Instance["start"]>>;
let openApi: any;
const ajv = new Ajv2020({ strict: false });

const task = (title: string) => fence("rule", `id: open\ntask: { title: "${title}", repo: acme/app }`);
const FILES = {
  ...BUILD_FILES,
  ...buildDefinition("plain", { title: "{{ event.job }}" }),
  ...buildDefinition("gated", { title: "Gated" }, { head: "governance: { approval: always }" }),
  ...buildDefinition(
    "wide",
    { title: "{{ item }}" },
    { rule: { for_each: "event.parts" }, head: "governance: { max_tasks_per_run: 1 }" },
  ),
  "activity-definitions/by-hand.md": markdown(
    "trigger: { type: manual }\nparams: { name: { type: string } }",
    task("Hello {{ params.name }}"),
  ),
  "activity-definitions/later.md": markdown(
    "trigger: { type: manual }",
    fence("rule", "id: remind\nwait: { for: 2h }\ntask: { title: Later, repo: acme/app }"),
  ),
  "activity-definitions/yearly.md": markdown("trigger: { type: cron, cron: 0 0 1 7 * }", task("Yearly")),
  "activity-definitions/once.md": markdown(
    `trigger: { type: scheduled, at: ${new Date().getFullYear() + 2}-01-01T00:00:00Z }`,
    task("Once"),
  ),
  "event-types/backup.failed.md": markdown(
    "type: backup.failed\nversion: 1\npublisher: backup\nattributes: { host: { type: string, description: Where } }",
  ),
};

beforeAll(async () => {
  instance = await createInstance({ files: FILES, env: BUILD_ENV });
  service = await instance.start(["--roles", "router,worker", "--sync"], { PORT: "" });
  const settings: any = loadSettings(instance.variables, instance.root);
  const log = createLogger({ LOG_LEVEL: "error" });
  app = await startApp({ settings, roles: ["ingest", "api"], log, stopping: new AbortController().signal });
  openApi = await (await request("GET /api/openapi.json")).json();
  ajv.addSchema(openApi, "api");
});

afterAll(async () => {
  await app?.stop();
  await instance.remove();
});

function request(at: string, body?: unknown, token: string | null = API_TOKEN) {
  const [method, path] = at.split(" ");
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const text = typeof body === "string" ? body : JSON.stringify(body);
  return fetch(instance.url + path, { method, headers, body: text, redirect: "manual" });
}

/** The reply must have this status, and be as the OpenAPI document describes it. */
async function call(at: string, body?: unknown, status = 200, token = API_TOKEN): Promise<any> {
  const response = await request(at, body, token);
  const reply = await response.json();
  expect(response.status, `${at}: ${JSON.stringify(reply)}`).toBe(status);
  const [method, path] = at.replace(/\?.*/, "").split(" ");
  const template = Object.keys(openApi.paths).find(
    (each) => openApi.paths[each][method.toLowerCase()] && new RegExp(`^${each.replace("{id}", "[^/]+")}$`).test(path),
  );
  const place = ["paths", template, method.toLowerCase(), "responses", status < 300 ? status : "default"];
  const pointer = [...place, "content", "application/json", "schema"].map((key) => String(key).replaceAll("/", "~1"));
  ajv.validate(`api#/${pointer.map(encodeURIComponent).join("/")}`, reply);
  expect(ajv.errors, at).toBeNull();
  return reply;
}

const example = ({ method, url }: (typeof routes)[number]) => `${method} ${url.replace(/:\w+|\*/, "x")}`;

describe("every route", () => {
  const OPEN = /^\/(webhooks\/:source|healthz|readyz|sign-in|assets\/.*)$/;
  /** CloudEvents' handshake needs no token, and reads and changes nothing. */
  const butHandshake = () => routes.filter((route) => example(route) !== "OPTIONS /api/events");

  test("turns an anonymous caller away, but for webhooks, health checks and the sign-in", async () => {
    const closed = butHandshake().filter(({ url }) => !OPEN.test(url));
    expect(closed.map(({ url }) => url)).toEqual(expect.arrayContaining(["/", "/metrics", "/api/openapi.json"]));
    for (const route of closed) {
      for (const token of [null, "wrong", `acn_${"0".repeat(64)}`]) {
        const { status, headers } = await request(example(route), undefined, token);
        const answer = status === 303 ? headers.get("location")?.split("?")[0] : status;
        // The console refuses a form from nowhere before it looks for a session.
        // A page that keeps what was typed shows the sign-in in its own answer.
        const ofConsole = route.method === "POST" ? [route.url in FORMS ? 401 : "/sign-in", 403] : ["/sign-in"];
        expect(route.scope ? [401] : ofConsole, example(route)).toContain(answer);
      }
    }
  });

  test("of the API needs its scope, and no other", async () => {
    const guarded = butHandshake().filter(({ url }) => url.startsWith("/api") || url === "/metrics");
    for (const scope of SCOPES) {
      const { token } = await call("POST /api/tokens", { name: `only-${scope}`, scopes: [scope] }, 201);
      for (const route of guarded) {
        expect(SCOPES, example(route)).toContain(route.scope);
        // A body that no route takes, so that nothing is done.
        const { status } = await request(example(route), route.method === "POST" ? "{" : undefined, token);
        expect(status === 403, `${example(route)} with ${scope}`).toBe(scope !== "admin" && scope !== route.scope);
        expect(status).not.toBe(401);
        expect(status).toBeLessThan(500);
      }
    }
  });

  test("of the API refuses a key that it does not know", async () => {
    const checked = butHandshake().filter((route) => route.url.startsWith("/api") && route.method !== "HEAD");
    for (const route of checked.filter((each) => example(each) !== "POST /api/events")) {
      const at = example(route);
      const { error } = await (route.method === "GET"
        ? call(`${at}?typo=1`, undefined, 400)
        : call(at, { typo: 1 }, 400));
      expect(error).toContain('"typo"');
    }
  });
});

test("every command that works on the service has a route", () => {
  const program = new Command();
  for (const file of Object.values<any>(import.meta.glob("../../src/cli/commands/*.ts", { eager: true }))) {
    for (const [name, declare] of Object.entries<any>(file)) if (name.endsWith("Commands")) declare(program);
  }
  const names = (command: Command): string[] =>
    command.commands.flatMap((sub) => [sub.name(), ...names(sub).map((name) => `${sub.name()} ${name}`)]);
  const onFiles = ["init", "new", "new action", "test", "simulate", "next", "lsp"];
  const onTheMachine = ["start", "prune", "backup", "restore", "tokens confirm"];
  // `send` posts to a webhook, `tokens` alone is `tokens list`, and the last is `sync`.
  const without = [...onFiles, ...onTheMachine, "send", "tokens", "sync-activity-definitions"];
  const served = new Set(routes.flatMap(({ command }) => command?.replace(/ --.*/, "") ?? []));
  expect([...served].sort()).toEqual(
    names(program)
      .filter((name) => !without.includes(name))
      .sort(),
  );
});

test("lists are the command line's, page by page and filtered", async () => {
  const ids = [];
  for (const job of ["a", "b", "c"]) {
    ids.push(await sendBuild(instance, { kind: "plain", job }));
    await instance.finishedRunsOf(ids.at(-1));
  }
  const first = await call("GET /api/tasks?limit=2&definition=plain");
  expect(first).toEqual(await instance.json("tasks", "--limit", "2", "--definition", "plain"));
  const second = await call(`GET /api/tasks?limit=2&definition=plain&cursor=${first.next}`);
  expect([...first.items, ...second.items].map(({ title }) => title)).toEqual(["c", "b", "a"]);
  expect(second.next).toBeNull();

  expect((await call("GET /api/events?type=ci.build")).items.map(({ id }) => id)).toEqual(ids.toReversed());
  expect((await call("GET /api/runs?status=failed")).items).toEqual([]);
  const [run] = (await call("GET /api/runs?status=completed")).items;
  expect((await call(`GET /api/runs/${run.id}`)).steps).toHaveLength(1);
  expect((await call("GET /api/schedules")).items.map(({ id }) => id)).toEqual(["once", "yearly"]);
  expect((await call("GET /api/definitions")).items).toHaveLength(7);
  expect((await call("GET /api/actions")).items.map(({ name }) => name)).toContain("issue.create");
  for (const list of ["repositories", "parked", "deliveries"])
    expect((await call(`GET /api/${list}`)).items).toEqual([]);
  const { causes } = await call(`GET /api/explain?id=${ids[0]}&definition=plain`);
  expect(causes[0].definitions[0].run.status).toBe("completed");
  expect(await call("POST /api/replay", { events: [ids[0]] })).toMatchObject({ queued: 0 });

  const { items } = await call("GET /api/activity?per=day&count=2");
  expect(["events", "runs", "tasks"].map((key) => items[0][key] + items[1][key])).toEqual([3, 3, 3]);
  // The log leads from an event to its run, and from the run to its steps.
  const lines = service
    .output()
    .split("\n")
    .filter((line) => line.includes(run.id));
  expect(lines.map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ level: "info", event: ids[2] }),
  );
});

test.each([
  ["GET /api/runs?limit=1001", undefined, 400, "limit"],
  ["GET /api/runs?limit=1&limit=2", undefined, 400, "limit"],
  ["GET /api/runs?status=finished", undefined, 400, "one of pending"],
  ["GET /api/runs?cursor=abc", undefined, 400, "cursor"],
  ["GET /api/events?type=%00", undefined, 400, "NUL"],
  ["GET /api/runs/%00", undefined, 400, "NUL"],
  ["GET /api/tasks?definition=plian", undefined, 404, "Did you mean plain?"],
  ["POST /api/runs/retry", { definition: "plian" }, 404, "Did you mean plain?"],
  ["POST /api/runs/none/cancel", undefined, 404, "none"],
  ["GET /api/waits?status=open", undefined, 400, "one of waiting"],
  ["POST /api/waits/none/cancel", undefined, 404, "no wait none"],
  ["POST /api/tokens", "null", 400, "object"],
  ["POST /api/tokens", '{"name": "a"', 400, "not JSON"],
  ["POST /api/definitions/by-hand/run", { params: {} }, 400, "name"],
  ["POST /api/parked/none/retry", undefined, 404, "parked"],
  ["POST /api/connect", { forge: "gitea", name: "acme" }, 400, "GITEA_URL"],
])("%s with %j is refused with %i", async (at, body, status, cause) => {
  expect((await call(at, body, status)).error).toContain(cause);
});

test("a body over 1 MiB is refused", async () => {
  await call("POST /api/tokens", { name: "x".repeat(1024 * 1024) }, 413);
});

test("an event is published once, however often it is sent", async () => {
  const event = { id: "backup-1", type: "backup.failed", attributes: { host: "db-1" } };
  const { event_id } = await call("POST /api/events", event, 202);
  expect(await call("POST /api/events", event, 202)).toEqual({ event_id, type: "backup.failed" });
  await instance.runsOf(event_id);
  expect((await call("GET /api/events?type=backup.failed")).items).toMatchObject([{ attributes: { host: "db-1" } }]);
  await call("POST /api/events", { ...event, type: "gitea.push" }, 403);
});

test("a definition is run by hand, once for a key", async () => {
  const body = { params: { name: "Ana" }, idempotency_key: "k" };
  expect((await call("POST /api/definitions/by-hand/dry-run", { params: body.params })).tasks).toHaveLength(1);
  const run = await call("POST /api/definitions/by-hand/run", { ...body, wait: 60 }, 202);
  expect(run).toMatchObject({ status: "completed", created: true, steps: [{ input: { title: "Hello Ana" } }] });
  expect(await call("POST /api/definitions/by-hand/run", body, 202)).toMatchObject({ id: run.id, created: false });
  await call("POST /api/definitions/by-hand/run", { ...body, params: { name: "Ben" } }, 409);
  await call(`POST /api/runs/${run.id}/cancel`, undefined, 409);
});

test("a run by hand says that it has left a wait, which is listed, counted and cancelled", async () => {
  const { stdout } = await instance.cli(["run", "later"]);
  const [first] = (await call("GET /api/waits?definition=later&status=waiting")).items;
  expect(stdout).toContain(`It started a wait until ${first.until}`);
  const [second] = (await call("POST /api/definitions/later/run", { wait: 60 }, 202)).waits;
  await call("POST /api/definitions/later/run", { wait: 60 }, 202);
  expect(await (await request("GET /metrics")).text()).toMatch(/^activity_waits_open 3$/m);

  expect(await call(`POST /api/waits/${first.id}/cancel`)).toMatchObject({
    status: "cancelled",
    cancelled_by: "admin",
  });
  expect((await call(`POST /api/waits/${first.id}/cancel`, undefined, 409)).error).toContain("cancelled by admin");
  expect((await instance.cli(["cancel", second.id])).stdout).toContain(`Cancelled ${second.id}`);
  expect(await call("POST /api/definitions/later/cancel")).toMatchObject({ runs: [], waits: 1 });
  expect(await call("GET /api/waits")).toEqual(await instance.json("waits"));
  expect((await call(`GET /api/explain?id=${first.id}`)).wait).toEqual(await call(`GET /api/waits/${first.id}`));
});

test("what waits for a person shows in the overview and the metrics, and is decided in a token's name", async () => {
  const held = await sendBuild(instance, { kind: "wide", parts: ["a", "b", "c"] });
  const gated = await sendBuild(instance, { kind: "gated" });
  await expect
    .poll(() => call("GET /api/overview"))
    .toMatchObject({ tasks: { held: 2, waiting_for_approval: 1 }, pending_approvals: 1, backlog: { bus: 0 } });
  const metrics = await (await request("GET /metrics")).text();
  for (const line of ["tasks_held 2", "approvals_pending 1", "ready 1"])
    expect(metrics).toContain(`\nactivity_${line}\n`);
  expect(metrics).toMatch(/^activity_accepted_events_total{stored_in="nats"} [1-9]/m);

  const { token } = await call("POST /api/tokens", { name: "ana", scopes: ["read", "approve"] }, 201);
  const [{ id }] = (await call("GET /api/approvals?status=pending")).items;
  expect(await call(`POST /api/approvals/${id}/approve`, { tasks: [1] }, 200, token)).toMatchObject({
    decided_by: "ana",
  });
  await call(`POST /api/approvals/${id}/reject`, undefined, 409, token);
  expect(await call("POST /api/tasks/release", { id: "wide" })).toMatchObject({ count: 2 });
  for (const event of [held, gated])
    expect(await instance.finishedRunsOf(event)).toMatchObject([{ status: "completed" }]);

  await call("POST /api/tokens/ana/revoke");
  await call("GET /api/runs", undefined, 401, token);
});

test("the docs and the alert rules name the metrics that there are", async () => {
  const namesIn = (text: string) => new Set(text.match(/\bactivity_\w+/g));
  const given = namesIn(await (await request("GET /metrics")).text());
  expect(namesIn(readFileSync(packagePath("docs/reference/monitoring.md"), "utf8"))).toEqual(given);
  for (const name of namesIn(readFileSync(packagePath("deploy/prometheus/alerts.yml"), "utf8"))) {
    expect(given).toContain(name);
  }
});

test("drafts are checked and tried, and read live context only for the admin", async () => {
  const { token } = await call("POST /api/tokens", { name: "team" }, 201);
  const [content] = Object.values(buildDefinition("plain", { title: "Draft" }));
  const files = [{ path: "draft.md", content }];
  expect((await call("POST /api/check", { files }, 200, token)).problems).toEqual([]);
  expect((await call("POST /api/check", { files: [{ path: "a.md", content: "" }] })).problems).toHaveLength(1);
  expect((await call("POST /api/backtest", { files }, 200, token)).definitions).toMatchObject([
    { definition: "draft" },
  ]);
  await call("POST /api/backtest", { files, live_context: true }, 403, token);
});

describe("a pull request's checkout, with only an address and a read token", () => {
  const deploy = (input: string) => `id: r\nsteps: [{ action: deploy.undo, with: { ${input}: "{{ event.app }}" } }]`;
  const CHANGE = {
    "event-types/deploy.failed.md": markdown(
      "type: deploy.failed\nversion: 1\npublisher: cd\nattributes: { app: { type: string, description: What } }",
    ),
    "actions/deploy.undo.md": markdown("http: http://127.0.0.1/undo\ninput: { properties: { app: { type: string } } }"),
    "activity-definitions/undo.md": markdown(
      "trigger: { type: event, event_type: deploy.failed }",
      fence("rule", deploy("app")),
    ),
  };

  async function inCheckout(files: Record<string, string>, ...args: string[]) {
    const cwd = mkdtempSync(join(tmpdir(), "activity-checkout-"));
    onTestFinished(() => rmSync(cwd, { recursive: true }));
    for (const [name, text] of Object.entries({ ...FILES, ...files })) {
      mkdirSync(dirname(join(cwd, name)), { recursive: true });
      writeFileSync(join(cwd, name), text);
    }
    const { token } = await call(
      "POST /api/tokens",
      { name: `ci-${basename(cwd).slice(-6).toLowerCase()}`, scopes: ["read"] },
      201,
    );
    const command = [packagePath("bin/activity-core.js"), ...args, "--server", instance.url];
    const env = { PATH: process.env.PATH, ACTIVITY_API_TOKEN: token };
    const result = await promisify(execFile)(process.execPath, command, { cwd, env }).catch((failure) => failure);
    expect(readdirSync(cwd).filter((name) => name.startsWith("."))).toEqual([]);
    return { code: result.code ?? 0, stdout: result.stdout + result.stderr };
  }

  test("may add an event type and an action and use them, and nothing is stored", async () => {
    const before = await instance.store.catalogues.latest();
    expect(await inCheckout(CHANGE, "check")).toEqual({ code: 0, stdout: expect.stringContaining("no problems") });
    expect((await instance.store.catalogues.latest()).revision).toBe(before.revision);
  });

  test("is told of a mistake in such a file or in its use, and a later request knows neither", async () => {
    const file = (path: string, content = CHANGE[path]) => [{ path, content }];
    const problemsOf = async (body: object) =>
      (await call("POST /api/check", body)).problems.map(({ file, message }) => `${file}: ${message}`).join("\n");
    const files = file("activity-definitions/undo.md");
    const added = { event_types: file("event-types/deploy.failed.md"), actions: file("actions/deploy.undo.md") };
    const misused = file(files[0].path, files[0].content.replace("{ app:", "{ ap:"));
    expect(await problemsOf({ ...added, files: misused })).toMatch(/undo\.md: .*\bap\b/);
    expect(await problemsOf({ ...added, files, actions: file("actions/a.md", "---\nhttp: 3\n---") })).toMatch(
      /^actions\/a\.md/,
    );
    expect(await problemsOf({ files: [], event_types: file("t.md", "---\ntype: a.b\n---") })).toMatch(/^t\.md/);
    expect(await problemsOf({ files })).toContain("deploy.failed");
  });

  test("gets a comment on the definitions that it changes", async () => {
    await instance.finishedRunsOf(await sendBuild(instance, { kind: "plain", job: "reviewed", ok: true }));
    const files = {
      ...CHANGE,
      ...buildDefinition("plain", { title: "Passed: {{ event.job }}" }, { rule: { condition: "event.ok" } }),
    };
    // A build does not say that its repository is public.
    const counted = (await inCheckout(files, "backtest")).stdout;
    expect(counted).toContain("**Only with this change: 1**");
    expect(counted).not.toMatch(/acme|reviewed/);
    const { code, stdout } = await inCheckout(files, "backtest", "--show-private");
    expect([code, stdout.match(/^(<!--|###).*/gm)]).toEqual([
      0,
      ["<!-- activity-core backtest -->", "### `plain`", "### `undo`"],
    ]);
    expect(stdout).toMatch(/\*\*Only with this change: 1\*\*\n\n```text\n.*\n.*opened +acme\/app +Passed: reviewed/);
  });
});

test("definitions and schedules are paused, synced, backfilled and cancelled", async () => {
  expect(await call("POST /api/definitions/plain/pause")).toMatchObject({ id: "plain", status: "paused" });
  expect((await call("GET /api/definitions?status=paused")).items).toMatchObject([{ paused_by: "admin" }]);
  expect(await call("POST /api/definitions/plain/resume")).toMatchObject({ id: "plain", status: "active" });
  const closing = await call("POST /api/tasks/close", { definition: "plain", since: "1h", dry_run: true });
  expect([closing.items.length, closing.run_id]).toEqual([3, null]);

  const period = { from: "2020-01-01", to: "2021-12-31", dry_run: true };
  expect((await call("POST /api/schedules/yearly/backfill", period)).items).toHaveLength(2);
  expect((await call("POST /api/schedules/once/cancel")).status).toBe("cancelled");

  instance.write({ "activity-definitions/yearly.md": markdown("trigger: { type: crom }", task("Yearly")) });
  expect((await call("POST /api/definitions/sync")).kept).toEqual(["yearly"]);
  expect((await call("GET /api/overview")).broken_definitions).toMatchObject({ count: 1, items: [{ id: "yearly" }] });
});
