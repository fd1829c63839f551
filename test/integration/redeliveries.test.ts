import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createLogger } from "../../src/telemetry/log.ts";
import { catchUpProgress, deliveryLog } from "../../src/trackers/github/deliveries.ts";
import { fetchMissedDeliveries } from "../../src/trackers/redeliveries.ts";
import { fromGithub, githubIssue } from "../support/deliveries.ts";
import { fakeAppKey, startFakeGitHub } from "../support/fake-github.ts";
import { createInstance, type Instance, SECRET } from "../support/instance.ts";
import { trackerOf } from "../support/tracker.ts";

const github = await startFakeGitHub();
let instance: Instance;
let service: Awaited<ReturnType<Instance["start"]>>;
let issues = 0;

beforeAll(async () => {
  github.addRepo("acme/app");
  instance = await createInstance({ env: github.settings });
  service = await instance.start(["--roles", "ingest,router", "--sync"]);
  const connected = await instance.cli(["connect", "github", "acme"]);
  expect(connected.code, connected.stdout + connected.stderr).toBe(0);
});
afterAll(() => Promise.all([instance.remove(), github.close()]));

const open = (hook = github.hooks[0]) =>
  github.deliver(
    hook,
    "issues",
    fromGithub("issues", { action: "opened", issue: githubIssue({ number: ++issues }) }).body,
  );
const statusesOf = ({ guid }, hook = github.hooks[0]) =>
  hook.deliveries.flatMap((attempt) => (attempt.guid === guid ? attempt.status_code : [])).reverse();
const isStored = ({ guid }) => expect.poll(() => instance.db.event.count({ where: { delivery_id: guid } })).toBe(1);

/** One turn, as a receiver takes it every few minutes, at a time when every pause is over. */
async function turn(access: object = { GITHUB_TOKEN: github.token }) {
  await instance.db.missedDelivery.updateMany({ where: { ask_at: { not: null } }, data: { ask_at: new Date(0) } });
  const tracker = trackerOf("github", { GITHUB_API_URL: github.url, ...access });
  const deadline = () => AbortSignal.timeout(60_000);
  const log = createLogger({ LOG_LEVEL: "silent", variables: {} } as any);
  await fetchMissedDeliveries(
    tracker,
    deliveryLog(tracker),
    { db: instance.db, deadline, log, stopping: new AbortController().signal },
    0,
  );
}

test("a receiver that starts has GitHub send again what failed meanwhile, and nothing else", async () => {
  const [hook] = github.hooks;
  const fine = await open();
  const refused = await github.deliver(hook, "watch", fromGithub("watch", { action: "started" }).body);
  const answeredLate = Object.assign(await open(), { status_code: 0 });
  await isStored(answeredLate);
  await service.stop();
  const missed = await open();
  await github.deliver(hook, missed.event, missed.body, missed.guid);
  // They push the failure off the first page.
  hook.deliveries.unshift(...Array.from({ length: 120 }, (_, n) => ({ ...fine, guid: `fine-${n}` })));
  const tooOld = { ...missed, id: "1", guid: "old", delivered_at: new Date(Date.now() - 8 * 86_400_000).toISOString() };
  hook.deliveries.push(tooOld);
  await instance.db.watchedHook.updateMany({ data: { read_until: new Date(0) } });

  service = await instance.start(["--roles", "ingest,router"]);
  await isStored(missed);
  await expect.poll(() => catchUpProgress(instance.db, "github")).toMatchObject({ troubles: [] });
  await turn();
  const statuses = [missed, fine, refused, answeredLate, tooOld].map((one) => statusesOf(one));
  expect(statuses).toEqual([[502, 502, 202], [202], [422], [0], [502]]);
});

test("a delivery that keeps failing is asked for five times, and one with a wrong secret arrives once that is mended", async () => {
  const { config } = github.hooks[0];
  config.secret = "wrong";
  const hopeless = await open();
  for (let n = 0; n < 7; n++) await turn();
  const mended = await open();
  await turn();
  expect(await catchUpProgress(instance.db, "github")).toMatchObject({ troubles: [{ owner: "acme" }] });
  config.secret = SECRET;
  await turn();
  expect([statusesOf(hopeless), statusesOf(mended)]).toEqual([Array(6).fill(401), [401, 401, 202]]);
  await expect.poll(() => catchUpProgress(instance.db, "github")).toMatchObject({ troubles: [] });
});

test("after a restore, what was accepted and is no longer stored is fetched too", async () => {
  const [kept, lost] = [await open(), await open()];
  await Promise.all([isStored(kept), isStored(lost)]);
  github.hooks[0].deliveries = [lost, kept];
  await instance.db.event.deleteMany({ where: { delivery_id: lost.guid } });
  await instance.db.restore.create({ data: { known_until: new Date(0), restored_at: new Date() } });
  await turn();
  await isStored(lost);
  await turn();
  expect([statusesOf(kept), statusesOf(lost)]).toEqual([[202], [202, 202]]);
});

test("an App's own hook is looked after only if it leads to a service like this one", async () => {
  const app = { GITHUB_APP_ID: github.app.id, GITHUB_APP_PRIVATE_KEY_FILE: join(instance.root, "key.pem") };
  writeFileSync(app.GITHUB_APP_PRIVATE_KEY_FILE, fakeAppKey());
  const config = { url: `${instance.url}/elsewhere`, secret: SECRET };
  const hook = { id: 1, path: "/app", active: true, events: [], config, deliveries: [] };
  github.hooks.push(hook);
  const missed = await open(hook);
  await turn(app);
  await turn(app);
  expect(statusesOf(missed, hook)).toEqual([404]);

  config.url = `${instance.url}/webhooks/github`;
  await turn(app);
  await turn(app);
  expect(statusesOf(missed, hook)).toEqual([404, 202]);
  await isStored(missed);
});
