import { afterAll, beforeAll, expect, test } from "vitest";
import { pruneAll } from "../../src/engine/upkeep/prune.ts";
import { listEvents, listParked } from "../../src/operations/events.ts";
import { listRuns } from "../../src/operations/runs.ts";
import { listTasks } from "../../src/operations/tasks.ts";
import { BUILD_ENV, BUILD_FILES, buildDefinition, outcomesOf, sendBuild, settled } from "../support/builds.ts";
import { gitea } from "../support/gitea.ts";
import { freshRepo, issuesIn } from "../support/gitea-issues.ts";
import { createInstance, type Instance } from "../support/instance.ts";

let instance: Instance;
let service: Awaited<ReturnType<Instance["start"]>>;
let repo: string;

const task = { title: "{{ event.job }} fails" };
const keyed = buildDefinition("keyed", { ...task, key: "{{ event.job }}" });

beforeAll(async () => {
  repo = await freshRepo(await gitea().freshOrg());
  const capped = { head: "governance: { max_tasks_per_run: 1 }", rule: { for_each: "event.parts" } };
  instance = await createInstance({
    env: { ...BUILD_ENV, GITEA_URL: gitea().url, GITEA_TOKEN: gitea().token },
    files: {
      ...BUILD_FILES,
      ...buildDefinition("plain", task),
      ...buildDefinition("capped", { title: "{{ item }} fails" }, capped),
      ...keyed,
    },
  });
  service = await instance.start();
});
afterAll(() => instance.remove());

const titles = async () => (await issuesIn(repo)).map((issue) => issue.title);

test("pruning drops what is over, keeps what is not, and nothing is written twice afterwards", async () => {
  const { db, store } = instance;
  const plain = { kind: "plain", repo, job: "lint", id: "first", at: new Date().toISOString() };
  const plainEvent = await sendBuild(instance, plain);
  await instance.finishedRunsOf(plainEvent);
  await outcomesOf(instance, { kind: "keyed", repo, job: "gone" });
  await outcomesOf(instance, { kind: "keyed", repo, job: "gone", ok: true });
  await outcomesOf(instance, { kind: "keyed", repo, job: "build" });
  const [failed] = await instance.finishedRunsOf(await sendBuild(instance, { kind: "plain", repo: `${repo}-not` }));
  const heldEvent = await sendBuild(instance, { kind: "capped", repo, parts: ["a", "b"] });
  await expect.poll(() => db.ledgerStep.count({ where: { status: "held" } })).toBe(1);
  await db.parkedMessage.create({ data: { id: "stuck", payload: "{}", origin: { chain: [] }, reason: "A fault." } });
  await db.parkedMessage.create({ data: { id: "odd", payload: "{", reason: "It is not JSON." } });
  instance.write(buildDefinition("capped", { title: "Changed" }));
  await instance.json("sync-activity-definitions");

  expect(Object.values(await instance.json("prune"))).toEqual([0, 0, 0, 0, 0, 0, 0]);
  const pruned = await pruneAll(db, new Date());
  const kept = { catalogue_versions: 0, wait_cancellations: 0, activity_counts: 0 };
  expect(pruned).toEqual({ runs: 5, steps: 3, events: 5, parked_messages: 1, ...kept });
  expect((await listEvents(store)).items.filter((one) => one.status !== "pruned")).toMatchObject([{ id: heldEvent }]);
  expect((await listRuns(store)).items.filter((run) => !run.pruned)).toMatchObject([{ definition: "capped" }]);
  expect((await listParked(store)).items).toMatchObject([
    { status: "pruned", payload: "" },
    { id: "stuck", payload: "{}" },
  ]);
  const tasks = (await listTasks(store)).items.reverse();
  expect(tasks.slice(0, 4).map(({ status, title }) => [status, title])).toEqual([
    ["created", "lint fails"],
    ["closed", undefined],
    ["created", "build fails"],
    ["failed", undefined],
  ]);
  const said = { stdout: expect.stringContaining("pruned"), code: 0 };
  expect(await instance.cli(["explain", plainEvent])).toMatchObject(said);
  expect(await instance.cli(["tasks"])).toMatchObject(said);
  expect(await instance.cli(["retry", failed.id])).toMatchObject({ stderr: said.stdout, code: 1 });

  await sendBuild(instance, plain);
  await instance.json("replay", "--since", "1d");
  expect(await outcomesOf(instance, { kind: "keyed", repo, job: "build" })).toEqual(["repeated"]);
  await instance.json("release", "capped");
  await settled(instance, [plainEvent]);
  expect(await titles()).toEqual(["lint fails", "gone fails", "build fails", "a fails", "b fails"]);

  // The held run was the last that could use the old version of its definition.
  expect(await pruneAll(db, new Date())).toMatchObject({ catalogue_versions: 1 });
  expect(await instance.cli(["explain", heldEvent])).toMatchObject(said);
});

test("a router prunes by itself, through more than one batch, what is older than 90 days", async () => {
  const { db } = instance;
  await service.stop();
  await db.$executeRaw`
    INSERT INTO events (id, publisher, type, version, timestamp, attributes, incomplete, revision, chain, received_at)
    SELECT n, 'aged', 'ci.build', 1, now(), '{}', '{}', 2, '{}', now() - interval '1 day' * CASE WHEN n > 3 THEN 91 ELSE 89 END
    FROM generate_series(1, 1200) n`;
  await instance.start(["--roles", "router"]);
  const whole = () =>
    db.$queryRaw`SELECT id FROM events WHERE publisher = 'aged' AND attributes IS NOT NULL ORDER BY id`;
  await expect.poll(whole).toEqual([{ id: "1" }, { id: "2" }, { id: "3" }]);
});
