/** The Overview's findings. These tests break the service, so they have one of their own, and share only the browser. */
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { createHealth } from "../../../src/operations/doctor/service.ts";
import { glance } from "../../../src/operations/overview.ts";
import { syncRepository } from "../../../src/operations/repositories/sync.ts";
import { syncFiles } from "../../../src/operations/sync.ts";
import { createToken } from "../../../src/operations/tokens.ts";
import { ADMIN } from "../../../src/store/tokens.ts";
import { BUILD_ENV, BUILD_FILES, buildDefinition, sendBuild } from "../../support/builds.ts";
import { follow, MARKUP, newPage, signIn, textOf, titleOf } from "../../support/console.ts";
import { type FaultProxy, startFaultProxy } from "../../support/fault-proxy.ts";
import { gitea } from "../../support/gitea.ts";
import { createInstance, type Instance } from "../../support/instance.ts";
import { createRelay } from "../../support/relay.ts";
import { temporalAddress } from "../../support/servers.ts";

const WELL = "Nothing needs attention";
const FILES = {
  ...BUILD_FILES,
  ...buildDefinition("plain", { title: "Look at {{ event.job }}", tracker: "gitea" }),
  "actions/ping.md": "---\nhttp: http://127.0.0.1/ping\n---\nPings.\n",
  "policy.yaml": "sources: {}\n",
};

const forge = gitea();
let instance: Instance;
let service: Awaited<ReturnType<Instance["start"]>>;
let temporal: Awaited<ReturnType<typeof createRelay>>;
let proxy: FaultProxy;
let repo: string;
let readToken: string;

beforeAll(async () => {
  [temporal, proxy] = await Promise.all([createRelay(temporalAddress()), startFaultProxy(forge.url)]);
  await temporal.open();
  const org = await forge.freshOrg();
  repo = (await forge.api("POST", `/orgs/${org}/repos`, { name: "app", auto_init: true })).full_name;
  await forge.api("POST", `/repos/${repo}/contents/activity-definitions/README.md`, { content: btoa("None yet.") });
  const env = {
    ...{ ...BUILD_ENV, TEMPORAL_ADDRESS: temporal.address, GITEA_URL: proxy.url, GITEA_TOKEN: forge.token },
    TRACKER_TIMEOUT_SECONDS: "200",
    ACTIVITY_DEFINITION_REPOS: `team=${proxy.url}/${repo}.git`,
  };
  instance = await createInstance({ files: FILES, env });
  service = await instance.start();
  readToken = (await createToken(instance.store, ADMIN, { name: "viewer", scopes: ["read"] })).token;
});

afterAll(async () => {
  await instance?.remove();
  await Promise.all([temporal?.close(), proxy?.close()]);
});

const settings = (more = {}) => loadSettings({ ...instance.variables, ...more }, instance.root);
const sync = (options = {}) => syncFiles(instance.store, settings(), { what: "everything", offline: true, ...options });
const ageWorkerChecks = () => instance.db.$executeRaw`UPDATE worker_checks SET checked_at = now() - interval '1 hour'`;

async function openOverview() {
  const page = await signIn(await newPage(), instance.url, readToken);
  const card = page.locator("section", { hasText: "Needs attention" });
  const look = () => page.goto(instance.url).then(() => card.innerText());
  return { page, look, shown: expect.poll(look, { interval: 500 }) };
}

async function viaApi() {
  const response = await fetch(`${instance.url}/api/health`, { headers: { authorization: `Bearer ${readToken}` } });
  return (await response.json()) as { ok: boolean; checks: any[] };
}

test("a first start sums its sync up in one line", () => {
  expect(service.output().match(/^(Synced|added).*/gm)).toEqual([
    expect.stringMatching(/^Synced: 1 definition, \d+ event types, 1 action and the policy, revision 1\.$/),
  ]);
});

test("a healthy service says so, and however often it is looked at, asks its tracker once", async () => {
  const { page, shown } = await openOverview();
  await shown.toContain(WELL);
  const checkedAt = async () => (await viaApi()).checks.find(({ check }) => check === "tracker gitea").checked_at;
  expect(new Set([await checkedAt(), await checkedAt(), await checkedAt()]).size).toBe(1);
  await follow(page, "All checks");
  expect(await textOf(page)).toMatch(/Postgres\s+OK.*Tracker gitea\s+OK/s);
});

test("a process without the trackers' settings shows what a worker finds, and no secret", async () => {
  onTestFinished(() => proxy.reset());
  const body = { message: `${forge.token} is not valid` };
  proxy.decide = ({ path }) => (path.startsWith("/api/") ? { status: 401, body } : "pass");
  await ageWorkerChecks();
  const bare = settings({ GITEA_URL: "", GITEA_TOKEN: "" }) as any;
  const health = createHealth(instance.store, bare, async () => []);
  await expect
    .poll(async () => (await health(glance(instance.store))).checks)
    .toContainEqual(expect.objectContaining({ check: "tracker gitea", status: "failed" }));
  const reply = await viaApi();
  expect(reply.ok).toBe(false);
  expect(JSON.stringify([reply, await instance.db.workerChecks.findMany()])).not.toContain(forge.token);
  proxy.reset();
  await ageWorkerChecks();
  await expect.poll(viaApi).toMatchObject({ ok: true });
});

test("a tracker that hangs holds up no page, and is shown as not checked until it answers", async () => {
  const { look, shown } = await openOverview();
  onTestFinished(() => proxy.reset());
  proxy.decide = ({ path }) => (path.startsWith("/api/") ? "hold" : "pass");
  await ageWorkerChecks();
  const text = await look();
  expect(text).toMatch(/Trackers and model\s+Not checked/);
  expect(text).not.toContain(WELL);
  proxy.reset();
  await proxy.release();
  await shown.toContain(WELL);
});

test.each([
  [
    "a synced policy",
    "policy.yaml",
    "sources: [",
    /policy\.yaml:\d+: .*What is in force has not changed/,
    "Definitions",
  ],
  ["a synced event type", "event-types/ci.build.md", "---\ntype: ci.build\n---\n", /ci\.build\.md:\d+: /, "Events"],
  ["a synced action", "actions/ping.md", "---\nhttp: 3\n---\n", /ping\.md:2: /, "Actions"],
  [
    "a synced definition",
    "activity-definitions/plain.md",
    "---\n[\n---\n",
    /plain runs its last good version/,
    "plain",
  ],
  [
    "a new file",
    "activity-definitions/new.md",
    `---\n${JSON.stringify(MARKUP)}: 1\n---\n`,
    /new\.md:\d+: /,
    "Definitions",
  ],
])("%s that is broken is shown with its line until it is mended", async (_name, file, text, problem, target) => {
  const { page, look, shown } = await openOverview();
  instance.write({ [file]: text });
  await sync({ dryRun: true });
  expect(await look()).not.toContain("Correct that");
  await sync();
  const broken = await look();
  expect(broken).toMatch(problem);
  expect(broken).toMatch(/Correct that, and run .?activity-core sync/);
  expect(broken).not.toContain(WELL);
  await page.getByRole("link", { name: file }).click();
  expect(await titleOf(page)).toBe(target);

  instance.write({ [file]: FILES[file] ?? null });
  await sync();
  await shown.toContain(WELL);
});

test("a broken file that has not been synced is shown too", async () => {
  await sync();
  instance.write({ "activity-definitions/draft.md": "---\n[\n---\n" });
  onTestFinished(async () => {
    instance.write({ "activity-definitions/draft.md": null });
    await sync();
  });
  await (await openOverview()).shown.toMatch(/new since the last sync: \d.*draft\.md:\d/);
});

test("a git source that cannot be reached is shown until it answers again", async () => {
  const { look, shown } = await openOverview();
  onTestFinished(() => proxy.reset());
  proxy.decide = ({ path }) => (path.includes(".git/") ? { status: 503 } : "pass");
  await syncRepository(instance.store, settings(), "team");
  expect(await look()).toMatch(/Repository team\s+Warning.*stay as they are.*503/s);
  proxy.reset();
  await syncRepository(instance.store, settings(), "team");
  await shown.toContain(WELL);
});

test("deliveries that get 401 are shown with their cause, and `doctor` and the API say the same", async () => {
  const headers = { authorization: "Bearer not-the-secret" };
  expect((await fetch(`${instance.url}/webhooks/ci`, { method: "POST", headers, body: "{}" })).status).toBe(401);
  const { page, shown } = await openOverview();
  await shown.toMatch(/401: 1\..*WEBHOOK_SECRET_CI is not the sender's secret/);

  const recorded = ({ checks }) =>
    checks.filter(({ check }) => ["sync", "work"].includes(check)).map((one) => one.message);
  expect(recorded(JSON.parse((await instance.cli(["doctor", "--json"])).stdout))).toEqual(recorded(await viaApi()));
  await follow(page, "Deliveries from ci");
  expect(await textOf(page)).toContain("WEBHOOK_SECRET_CI");
  await instance.db.refusedDelivery.deleteMany();
});

test("a paused tracker is shown with its cause, until the issue is written", async () => {
  const { page, shown } = await openOverview();
  onTestFinished(() => proxy.reset());
  proxy.decide = ({ path }) => (path.startsWith("/api/") ? { status: 503 } : "pass");
  const eventId = await sendBuild(instance, { kind: "plain", repo, job: "the outage" });
  await shown.toMatch(/Writes to gitea have waited since .* UTC.*503/);
  await page.locator("li", { hasText: "Writes to gitea" }).getByRole("link").click();
  expect(await textOf(page)).toContain("Look at the outage");

  proxy.reset();
  await instance.finishedRunsOf(eventId);
  expect(await forge.api("GET", `/repos/${repo}/issues`)).toHaveLength(1);
  await ageWorkerChecks();
  await shown.toContain(WELL);
});

test("a Temporal that hangs while events arrive is shown", async () => {
  const { page, look } = await openOverview();
  temporal.hang();
  await instance.runsOf(await sendBuild(instance, { kind: "plain", repo }));
  // A worker's report that was under way may still arrive.
  const twoMinutesLater = () =>
    instance.db.$executeRaw`UPDATE schedule_uptime SET seen_at = least(seen_at, now() - interval '2 min')`.then(look);
  await expect.poll(twoMinutesLater).toMatch(/No worker has reached Temporal for 2m.*Check that Temporal answers/);
  expect(await textOf(page)).not.toContain(WELL);
  await follow(page, "Workers");
  expect(await textOf(page)).toContain("plain");
});
