import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { BUILD_ENV, BUILD_FILES, buildDefinition, outcomesOf, sendBuild, settled } from "../support/builds.ts";
import { type Fault, type FaultProxy, isCreation, startFaultProxy } from "../support/fault-proxy.ts";
import { gitea } from "../support/gitea.ts";
import { commentsOn, freshRepo, issuesIn } from "../support/gitea-issues.ts";
import { createInstance, type Instance } from "../support/instance.ts";

const SETTLE_MS = 24_000;

let instance: Instance;
let service: Awaited<ReturnType<Instance["start"]>>;
let proxy: FaultProxy;
let org: string;
let repo: string;

beforeAll(async () => {
  proxy = await startFaultProxy(gitea().url);
  org = await gitea().freshOrg();
  const head = "governance: { max_tasks_per_hour: 10000 }";
  instance = await createInstance({
    env: {
      ...BUILD_ENV,
      GITEA_URL: proxy.url,
      GITEA_TOKEN: gitea().token,
      TRACKER_TIMEOUT_SECONDS: "12",
      TRACKER_SETTLE_SECONDS: String(SETTLE_MS / 1000),
    },
    files: {
      ...BUILD_FILES,
      ...buildDefinition("plain", { title: "{{ event.job }}" }, { head }),
      ...buildDefinition("talk", { title: "Fails", body: "Again", key: "k", on_repeat: "comment" }),
      ...buildDefinition("many", { title: "Part", repo: "{{ item }}" }, { rule: { for_each: "event.parts" } }),
      ...buildDefinition("lossy", {
        title: "{{ event.job }}",
        body: "{{ event.parts[0] }}",
        assignees: ["nobody-here", gitea().user],
      }),
    },
  });
  service = await instance.start();
});

beforeEach(async ({ task }) => {
  if (task.concurrent) return;
  proxy.reset();
  repo = await freshRepo(org);
});

afterAll(async () => {
  await instance.remove();
  await proxy.close();
});

const stepOf = async (eventId: string) => (await instance.runsOf(eventId))[0].steps[0];
const titlesIn = async (name: string) => (await issuesIn(name)).map((issue) => issue.title);

test("80 events, each sent three times through a faulty proxy, give exactly 80 issues", {
  timeout: 600_000,
}, async () => {
  const faults: Fault[] = ["store-then-500", "store-then-drop", "store-then-garble", "pass", "pass"];
  const HELD = [0, 79];
  const seen = new Set<string>();
  /** The attempt that sent each held request, by its title. */
  const holding = new Map<string, number | undefined>();
  proxy.decide = (request) => {
    if (!isCreation(request)) return "pass";
    const { title } = JSON.parse(request.body);
    if (seen.has(title)) return "store-then-drop";
    seen.add(title);
    if (!HELD.includes(seen.size - 1)) return faults[seen.size % faults.length];
    holding.set(title, undefined);
    return "hold";
  };
  // A held request stays in flight until a later attempt has begun. That can take long on a busy machine, so its
  // settling time is stretched meanwhile: a request that is stored after that time is another test's case.
  let overlaps = 0;
  const releaser = setInterval(async () => {
    if (holding.size === 0) return;
    const held = await instance.db.$queryRaw<any[]>`
      UPDATE tracker_writes SET settles_at = ${new Date(Date.now() + SETTLE_MS)} FROM task_spawn_log step
      WHERE tracker_writes.step_id = step.id AND input->>'title' = ANY(${[...holding.keys()]}::text[])
      RETURNING attempt, input->>'title' AS title`;
    for (const { title, attempt } of held) if (holding.has(title)) holding.set(title, holding.get(title) ?? attempt);
    if (held.filter(({ title, attempt }) => attempt > holding.get(title)).length < holding.size) return;
    overlaps += holding.size;
    holding.clear();
    await proxy.release();
  }, 200);
  const jobs = Array.from({ length: 80 }, (_, index) => `job ${index}`);
  // Searching a long list is what takes Gitea longest. So one repository gets more than a page, and the other 20.
  const repos = [repo];
  while (repos.length < 2) repos.push(await freshRepo(org));
  const ids: string[] = [];
  for (const [index, job] of [...jobs.entries(), ...jobs.entries(), ...jobs.entries()]) {
    const target = repos[Math.max(0, Math.floor(index / 20) - 2)];
    ids.push(await sendBuild(instance, { kind: "plain", repo: target, job, id: job }));
  }

  await settled(instance, ids, 580_000).finally(() => clearInterval(releaser));

  const lists = repos.map(async (name) => (await issuesIn(name)).map((issue) => ({ ...issue, repo: name })));
  const issues = (await Promise.all(lists)).flat();
  expect(issues.map((issue) => issue.title).sort()).toEqual(jobs.sort());
  expect(overlaps).toBe(HELD.length);
  expect(await instance.db.trackerWrite.count({ where: { sends: { gt: 1 } } })).toBe(0);
  const recorded = await instance.db.ledgerStep.findMany({ where: { repo: { in: repos } } });
  expect(recorded.map((step) => `${step.repo} ${step.issue_number} ${(step.input as any).title}`).sort()).toEqual(
    issues.map((issue) => `${issue.repo} ${issue.number} ${issue.title}`).sort(),
  );
});

test.for(["store-then-500", "store-then-drop"] as const)("a comment is made once after %s", async (fault) => {
  await outcomesOf(instance, { kind: "talk", repo });
  proxy.next(fault);
  expect(await outcomesOf(instance, { kind: "talk", repo })).toEqual(["commented"]);
  expect(await commentsOn(repo, 1)).toEqual(["Again"]);
});

test("a worker killed with its request in flight is taken over, and the issue is found", async () => {
  proxy.next("hold");
  const id = await sendBuild(instance, { kind: "plain", repo });
  await expect.poll(proxy.heldCount).toBe(1);
  await service.stop("SIGKILL");
  await proxy.release();
  service = await instance.start();
  expect(await instance.finishedRunsOf(id)).toMatchObject([{ status: "completed", steps: [{ issue_number: 1 }] }]);
  expect(await titlesIn(repo)).toEqual(["build"]);
});

describe.concurrent("once the settling time has passed", () => {
  const creationIn = (name: string) => (request) => isCreation(request) && request.path.includes(`/${name}/`);

  test("a request that failed before it was stored is sent again, but only after the settling time", async ({
    expect,
  }) => {
    const repo = await freshRepo(org);
    proxy.next("fail", creationIn(repo));
    const [{ steps }] = await instance.finishedRunsOf(await sendBuild(instance, { kind: "plain", repo }));
    const write = await instance.db.trackerWrite.findFirstOrThrow({ where: { step_id: steps[0].id } });
    expect(write.last_sent_at.getTime() - write.first_sent_at.getTime()).toBeGreaterThanOrEqual(SETTLE_MS);
    expect(await titlesIn(repo)).toEqual(["build"]);
  });

  test("an issue or comment that is stored after the settling time is found as a duplicate and removed", async ({
    expect,
  }) => {
    const [repo, other] = [await freshRepo(org), await freshRepo(org)];
    await outcomesOf(instance, { kind: "talk", repo: other });
    proxy.next("hold", creationIn(repo));
    proxy.next("hold", creationIn(other));
    await settled(instance, [
      await sendBuild(instance, { kind: "plain", repo }),
      await sendBuild(instance, { kind: "talk", repo: other }),
    ]);
    await proxy.release();
    await expect
      .poll(() => issuesIn(repo), { interval: 500 })
      .toMatchObject([{ state: "open" }, { state: "closed", body: "Duplicate of #1" }]);
    await expect.poll(() => commentsOn(other, 1), { interval: 500 }).toEqual(["Again"]);
  });
});

test.for([401, 429])("a tracker that answers %i delays every task and loses none", async (status) => {
  proxy.decide = () => ({ status, headers: status === 429 ? { "retry-after": "2" } : {} });
  const ids = await Promise.all(["a", "b", "c", "d"].map((job) => sendBuild(instance, { kind: "plain", repo, job })));
  for (const id of ids) await expect.poll(async () => (await instance.runsOf(id))[0].waiting_for).toMatch(/^gitea: /);
  proxy.reset();
  await settled(instance, ids);
  expect((await titlesIn(repo)).sort()).toEqual(["a", "b", "c", "d"]);
});

test("an archived repository fails its task alone, and retry finishes just that", async () => {
  const archived = await freshRepo(org);
  await gitea().api("PATCH", `/repos/${archived}`, { archived: true });
  const id = await sendBuild(instance, { kind: "many", parts: [archived, repo] });
  const [run] = await instance.finishedRunsOf(id);
  expect(run).toMatchObject({
    status: "failed",
    error: expect.stringContaining("archived"),
    steps: [{ status: "failed" }, { status: "done" }],
  });

  await gitea().api("PATCH", `/repos/${archived}`, { archived: false });
  expect(await instance.json("retry", run.id)).toMatchObject({ runs: [run.id] });
  expect(await instance.finishedRunsOf(id)).toMatchObject([{ status: "completed", error: null }]);
  expect([await titlesIn(archived), await titlesIn(repo)]).toEqual([["Part"], ["Part"]]);
});

test("a bad assignee and over-long texts still give the issue, with the warnings shown", async () => {
  const id = await sendBuild(instance, {
    kind: "lossy",
    repo,
    job: "long ".repeat(100),
    parts: ["word ".repeat(50_000)],
  });
  await instance.finishedRunsOf(id);
  expect((await stepOf(id)).warnings).toEqual(
    [/title/, /body/, /nobody-here/].map((text) => expect.stringMatching(text)),
  );
  expect(await issuesIn(repo)).toMatchObject([
    {
      title: expect.stringMatching(/^long long .*…$/),
      body: expect.stringMatching(/ -->$/),
      assignees: [{ login: gitea().user }],
    },
  ]);
});
