import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Fastify from "fastify";
import { afterAll, afterEach, beforeEach, describe, expect, it, onTestFinished } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { webhookRoutes } from "../../src/ingest/webhooks.ts";
import { readEventTypes } from "../../src/language/events/registry.ts";
import { connectForge } from "../../src/operations/connect.ts";
import { checkSubscriptions } from "../../src/operations/doctor/subscriptions.ts";
import { createDatabase, migrate } from "../../src/store/database.ts";
import { createRefusalLog } from "../../src/store/deliveries.ts";
import { addWatches } from "../../src/store/watches.ts";
import { builtIn, fence, markdown, parse } from "../support/definitions.ts";
import { fakeAppKey, startFakeGitHub } from "../support/fake-github.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { gitea } from "../support/gitea.ts";
import { freshDatabase } from "../support/servers.ts";

const databaseUrl = await freshDatabase();
const db = createDatabase(databaseUrl);
await migrate(db, databaseUrl);

// The real receiver and its record of deliveries, with the events that would start runs kept in a list.
const secrets = { WEBHOOK_SECRET_GITEA: "first", WEBHOOK_SECRET_GITHUB: "first", ACTIVITY_API_TOKEN: "unused" };
const eventTypes = new Map(readEventTypes([]).eventTypes.map((type) => [type.type, type]));
const events: string[] = [];
const refusals = createRefusalLog(db);
const service = Fastify({ forceCloseConnections: true });
service.register(
  webhookRoutes({
    eventTypes: () => eventTypes,
    variables: secrets,
    publish: async ({ type }) => void events.push(type),
    onRefused: refusals.add,
  }),
);
service.addHook("onSend", () => refusals.flush());
const network = await startFaultProxy(await service.listen({ host: "127.0.0.1", port: 0 }));
const github = await startFakeGitHub();
const { api, freshOrg, ...access } = gitea();

beforeEach(() => {
  network.reset();
  events.length = 0;
});
afterAll(() => Promise.all([network.close(), service.close(), github.close(), db.$disconnect()]));

function connect(forge, name, variables = {}, waitMs = 90_000) {
  const forges = { ...github.settings, GITEA_URL: access.url, GITEA_TOKEN: access.token };
  const settings = loadSettings({ ...secrets, ...forges, PUBLIC_URL: network.url, ...variables }, import.meta.dirname);
  return connectForge(settings, db, { forge, name, waitMs, signal: AbortSignal.timeout(200_000) });
}

/** What `doctor` says of a forge's webhooks, while one definition runs on `type`. */
function diagnose(type, variables = {}) {
  const forges = { ...github.settings, GITEA_URL: access.url, GITEA_TOKEN: access.token };
  const settings = loadSettings({ ...forges, PUBLIC_URL: network.url, ...variables }, import.meta.dirname);
  const rule = fence("rule", "id: r\ntask: { title: x }");
  const { definition } = parse(markdown(`trigger: { type: event, event_type: ${type} }`, rule));
  const catalogues = { latest: async () => ({ ...builtIn, definitions: new Map([[definition.id, definition]]) }) };
  const tracker = settings.trackers.find(({ name }) => name === (type.startsWith("gitea") ? "gitea" : "github"));
  return checkSubscriptions(settings, tracker, { db, catalogues });
}

const outcomes = ({ findings }) => findings.map(({ step, status }) => `${step} ${status}`);
const ALL_OK = ["rights ok", "webhook ok", "delivery ok"];
const dropForgeDeliveries = () => {
  network.decide = ({ body }) => (body === "{}" ? "pass" : "fail");
};

describe("connect gitea", async () => {
  const org = await freshOrg();

  it("proves a delivery in an organisation without repositories, and leaves only the webhook", async () => {
    expect(outcomes(await connect("gitea", org))).toEqual(ALL_OK);
    expect(await api("GET", `/orgs/${org}/hooks`)).toMatchObject([
      {
        active: true,
        config: { url: `${network.url}/webhooks/gitea` },
        events: expect.arrayContaining([
          "repository",
          "push",
          "create",
          "delete",
          "issues",
          "issue_label",
          "issue_comment",
          "pull_request",
          "release",
          "workflow_run",
        ]),
      },
    ]);
    expect([await api("GET", `/packages/${org}`), await api("GET", `/orgs/${org}/repos`), events]).toEqual([
      [],
      [],
      [],
    ]);

    await api("POST", `/orgs/${org}/repos`, { name: "app", auto_init: true });
    await expect.poll(() => events).toContain("gitea.repo.created");
  });

  it("puts a new secret into the one webhook, and proves it through a repository", async () => {
    secrets.WEBHOOK_SECRET_GITEA = "second";
    const report = await connect("gitea", org);
    expect([outcomes(report), report.findings[1].message]).toEqual([ALL_OK, expect.stringMatching(/^Updated/)]);
    expect(await api("GET", `/orgs/${org}/hooks`)).toHaveLength(1);
    expect([await api("GET", `/repos/${org}/app/hooks`), await api("GET", `/repos/${org}/app/issues`), events]).toEqual(
      [[], [], []],
    );

    await api("POST", `/repos/${org}/app/issues`, { title: "Real" });
    await expect.poll(() => events).toEqual(["gitea.issue.opened"]);
  });

  it("changes nothing when the service has another secret", async () => {
    const [{ id }] = await api("GET", `/orgs/${org}/hooks`);
    expect(outcomes(await connect("gitea", org, { WEBHOOK_SECRET_GITEA: "wrong" }))).toEqual([
      "rights ok",
      "webhook failed",
    ]);
    expect(await api("GET", `/orgs/${org}/hooks`)).toMatchObject([{ id }]);
  });

  it("names ALLOWED_HOST_LIST when we reach the service and Gitea does not", async () => {
    dropForgeDeliveries();
    const report = await connect("gitea", `${org}/app`, {}, 1000);
    expect(report.ok).toBe(false);
    expect(report.findings[2].message).toMatch(
      /^No delivery from Gitea arrived within 1 s. By default.*add loopback to ALLOWED_HOST_LIST/,
    );
    expect(await api("GET", `/repos/${org}/app/hooks`)).toHaveLength(1);
  });

  it("gives a webhook that was made by hand the events that it lacks, which doctor reports until then", async () => {
    const owner = await freshOrg();
    await access.addOrgHook(owner, `${network.url}/webhooks/gitea`, "secret", ["push", "pull_request_only"]);
    await addWatches(db, [{ tracker: "gitea", name: owner, at: new Date() }]);
    const about = async (type: string) => (await diagnose(type)).filter(({ message }) => message.includes(owner));
    const lacks = new RegExp(`not subscribed to .*pull_request_sync.*connect gitea ${owner}`);
    expect([
      ...(await about("gitea.pull_request.synchronized")),
      ...(await about("gitea.pull_request.edited")),
    ]).toEqual([
      { status: "warning", message: expect.stringMatching(lacks) },
      { status: "ok", message: expect.stringMatching(lacks) },
    ]);
    await connect("gitea", owner);
    expect(await about("gitea.pull_request.synchronized")).toEqual([]);
  });

  it("says what a server did not subscribe to, and keeps an earlier webhook that has it", async () => {
    const owner = await freshOrg();
    const older = await startFaultProxy(access.url);
    onTestFinished(older.close);
    // As Forgejo up to 13.0.2 does, it drops the events of workflows and packages from a new webhook.
    older.decide = ({ method, path, body }) => {
      if (method !== "POST" || !path.endsWith("/hooks")) return "pass";
      const { events, config } = JSON.parse(body);
      return { status: 201, body: { id: 0, config, events: events.filter((name) => !/run|package/.test(name)) } };
    };
    const findings = async () => (await connect("gitea", owner, { GITEA_URL: older.url })).findings.slice(2);
    expect(await findings()).toMatchObject([
      { status: "warning", message: expect.stringMatching(/did not subscribe.*workflow_run/) },
      { status: "failed", message: expect.stringContaining("a repository with a commit") },
    ]);
    const { id } = await access.addOrgHook(owner, `${network.url}/webhooks/gitea`, "secret", ["workflow_run"]);
    expect(await findings()).toMatchObject([{ message: expect.stringContaining("stays too, for workflow_run") }, {}]);
    expect(await api("GET", `/orgs/${owner}/hooks`)).toMatchObject([{ id }]);
  });

  it("connects a user's own account, and names the scope that the token lacks", async () => {
    const username = `ben-${org}`;
    const password = randomUUID();
    await api("POST", "/admin/users", {
      username,
      password,
      email: `${username}@example.com`,
      must_change_password: false,
    });
    const response = await fetch(`${access.url}/api/v1/users/${username}/tokens`, {
      method: "POST",
      headers: { authorization: `Basic ${btoa(`${username}:${password}`)}`, "content-type": "application/json" },
      body: JSON.stringify({
        name: "narrow",
        scopes: ["write:user", "read:organization", "read:repository", "read:issue"],
      }),
    });
    const report = await connect("gitea", username, { GITEA_TOKEN: (await response.json()).sha1 });
    expect(report.findings).toMatchObject([
      { status: "failed", message: expect.stringContaining("write:issue") },
      { status: "ok" },
      { status: "failed", message: expect.stringContaining("a repository with a commit") },
    ]);
    expect(await api("GET", `/user/hooks?sudo=${username}`)).toHaveLength(1);
    expect((await connect("gitea", username)).findings[0].message).toContain("only that user's own token");
  });
});

describe("connect github", () => {
  const repo = github.addRepo("acme/app");
  github.addRepo(`${github.user}/own`);
  afterEach(() => {
    github.hooks.length = 0;
  });

  it.each(["acme", "acme/app"])(
    "keeps one webhook on %s, with every mapped event and the present secret",
    async (name) => {
      expect(outcomes(await connect("github", name))).toEqual(ALL_OK);
      secrets.WEBHOOK_SECRET_GITHUB = randomUUID();
      expect(outcomes(await connect("github", name))).toEqual(ALL_OK);
      expect(github.hooks).toMatchObject([
        {
          config: { content_type: "json", secret: secrets.WEBHOOK_SECRET_GITHUB },
          events: expect.arrayContaining(["push", "issues", "repository", "dependabot_alert", "code_scanning_alert"]),
        },
      ]);
      expect([repo.issues, events]).toEqual([[], []]);
    },
  );

  it("gives an earlier webhook the events that it lacks, which doctor reports until then", async () => {
    await connect("github", "acme");
    const [hook] = github.hooks;
    hook.events = ["star", ...hook.events.filter((event) => event !== "pull_request_review")];
    const lacks = /of acme is not subscribed to pull_request_review, .*`activity-core connect github acme`/;
    expect([...(await diagnose("forge.pull_request.reviewed")), ...(await diagnose("forge.push"))]).toEqual([
      { status: "warning", message: expect.stringMatching(lacks) },
      { status: "ok", message: expect.stringMatching(lacks) },
    ]);
    await connect("github", "acme");
    expect(github.hooks).toMatchObject([{ events: expect.arrayContaining(["star", "pull_request_review"]) }]);
    expect(await diagnose("forge.pull_request.reviewed")).toEqual([]);
  });

  it("adds no webhook beside the App's own, but gives that the secret and says what it lacks", async () => {
    const folder = mkdtempSync(join(tmpdir(), "github-app-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, "key.pem"), fakeAppKey());
    const asApp = { GITHUB_APP_ID: github.app.id, GITHUB_APP_PRIVATE_KEY_FILE: join(folder, "key.pem") };
    const config = { url: `${network.url}/webhooks/github`, secret: "old" };
    const hook = { id: 1, path: "/app", active: true, events: ["push"], config, deliveries: [] };
    github.hooks.push(hook);
    await github.deliver(hook, "ping", '{"zen":"Keep it simple."}');
    const report = await connect("github", "acme", asApp);
    expect(outcomes(report)).toEqual(["rights ok", "webhook ok", "webhook warning", "delivery ok"]);
    expect(report.findings[2].message).toMatch(/not subscribed to .*issues/);
    expect(await diagnose("github.issue.edited", asApp)).toMatchObject([
      { status: "warning", message: expect.stringMatching(/of the App is not subscribed to .*issues/) },
    ]);
    expect(github.hooks).toMatchObject([{ config: { secret: secrets.WEBHOOK_SECRET_GITHUB } }]);

    hook.deliveries.length = 0;
    expect(outcomes(await connect("github", "acme", asApp)).at(-1)).toBe("delivery warning");
    config.url = "https://other.example/webhooks/github";
    expect([outcomes(await connect("github", "acme", asApp)), github.hooks.length]).toEqual([ALL_OK, 2]);
  });

  it("passes on what GitHub says of its ping", async () => {
    dropForgeDeliveries();
    expect((await connect("github", "acme", {}, 300)).findings[2].message).toContain('"Invalid HTTP Response: 500"');
  });

  it("says when the service does not answer at PUBLIC_URL", async () => {
    const gone = await startFaultProxy(network.url);
    await gone.close();
    expect((await connect("github", "acme", { PUBLIC_URL: gone.url }, 300)).findings[2].message).toContain(
      "start the service",
    );
  });

  it("says what to do for a user, a bad token and missing rights", async () => {
    expect((await connect("github", github.user)).findings[0].message).toContain("no webhooks for users");
    expect((await connect("github", "acme", { GITHUB_TOKEN: "expired" })).findings[0].message).toContain(
      "Renew GITHUB_TOKEN",
    );
    github.scopes = "repo";
    repo.can_push = false;
    expect((await connect("github", "acme")).findings).toMatchObject([
      { status: "warning", message: expect.stringContaining("no write access to acme/app") },
      { status: "failed", message: expect.stringContaining("admin:org_hook") },
    ]);
  });
});
