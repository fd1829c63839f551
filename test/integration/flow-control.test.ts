import { afterAll, beforeAll, expect, test } from "vitest";
import { setPaused } from "../../src/operations/definitions.ts";
import { decideHeld } from "../../src/operations/held-steps.ts";
import { overview } from "../../src/operations/overview.ts";
import { listTasks } from "../../src/operations/tasks.ts";
import { BUILD_ENV, BUILD_FILES, buildDefinition, outcomesOf, sendBuild, settled } from "../support/builds.ts";
import { fence, markdown } from "../support/definitions.ts";
import { fromGithub, githubIssue, recorded } from "../support/deliveries.ts";
import { type FakeGitHub, startFakeGitHub } from "../support/fake-github.ts";
import { type FakeRest, startFakeRest } from "../support/fake-rest.ts";
import { createInstance, type Instance } from "../support/instance.ts";

let instance: Instance;
let tracker: FakeRest;
let github: FakeGitHub;

beforeAll(async () => {
  [tracker, github] = await Promise.all([startFakeRest(), startFakeGitHub()]);
  const key = "{{ event.job }}";
  const each = { rule: { for_each: "event.parts" } };
  instance = await createInstance({
    env: { ...BUILD_ENV, ...github.settings, ...tracker.settings, ISSUE_SINK: "rest,github" },
    files: {
      ...BUILD_FILES,
      ...buildDefinition(
        "burst",
        { title: "{{ event.job }}: {{ size(events) }}" },
        { trigger: { debounce: { key, wait: "3s", max_wait: "1m" } } },
      ),
      ...buildDefinition("slow", { title: "Slow", key: "k" }, { trigger: { throttle: { key, limit: 2, per: "1h" } } }),
      ...buildDefinition(
        "wide",
        { title: "wide {{ item }}" },
        { ...each, head: "governance: { max_tasks_per_run: 2 }" },
      ),
      ...buildDefinition(
        "loud",
        { title: "loud {{ event.job }}", key },
        { head: "governance: { max_tasks_per_hour: 2 }" },
      ),
      "activity-definitions/sweep.md": markdown(
        "trigger: { type: event, event_type: ci.build }\ngovernance: { max_tasks_per_run: 1 }",
        ...Object.entries({ update: { add_labels: ["old"] }, close: {}, link: { other: 1 } }).map(([id, input]) => {
          const steps = [{ action: `issue.${id}`, with: { number: "{{ int(item) }}", ...input } }];
          const condition = `event.kind == "sweep" && event.job == "${id}"`;
          return fence("rule", JSON.stringify({ id, for_each: "event.parts", condition, steps }));
        }),
      ),
      "activity-definitions/both.md": markdown(
        "trigger: { type: event, event_type: [github.issue.closed, gitea.issue.closed] }",
        fence("rule", "id: home\ntask: { title: home, key: k }"),
        fence("rule", "id: named\ntask: { title: named, tracker: rest }"),
      ),
    },
  });
  await instance.start();
});

afterAll(async () => {
  await instance.remove();
  await Promise.all([tracker.close(), github.close()]);
});

const titles = (prefix: string) =>
  tracker.issues.map((issue) => issue.title).filter((title) => title.startsWith(prefix));
const held = (lineage: string) => instance.db.ledgerStep.count({ where: { lineage, status: "held" } });

test("a burst for each key becomes one run that sees all its events", async () => {
  const jobs = ["x a", "x b", "x a", "x a"];
  await settled(instance, await Promise.all(jobs.map((job) => sendBuild(instance, { kind: "burst", job }))));
  expect(titles("x ").sort()).toEqual(["x a: 3", "x b: 1"]);
  await instance.json("pause", "burst");
});

test("a throttle delays the runs past its limit, and never a resolve", async () => {
  for (const outcome of ["created", "repeated"])
    expect(await outcomesOf(instance, { kind: "slow" })).toEqual([outcome]);
  const third = await sendBuild(instance, { kind: "slow" });
  await expect.poll(async () => (await instance.runsOf(third))[0].waiting_for).toContain("throttle");
  expect(await outcomesOf(instance, { kind: "slow", ok: true })).toEqual(["resolved"]);

  await instance.json("cancel", (await instance.runsOf(third))[0].id);
  expect(await instance.finishedRunsOf(third)).toMatchObject([{ status: "cancelled" }]);
});

test("tasks past the cap of a run are held, and release finishes them", async () => {
  const id = await sendBuild(instance, { kind: "wide", parts: ["1", "2", "3", "4"] });
  await expect.poll(() => held("wide")).toBe(2);
  expect(titles("wide")).toEqual(["wide 1", "wide 2"]);
  expect((await instance.json("tasks", "--status", "held")).items).toMatchObject([
    { title: "wide 4" },
    { title: "wide 3" },
  ]);
  expect(await instance.json("release", "wide")).toMatchObject({ count: 2 });
  expect(await instance.finishedRunsOf(id)).toMatchObject([{ status: "completed" }]);
  expect(titles("wide")).toHaveLength(4);
});

test("the hourly cap counts new issues but no repeats, and discard drops what it holds", async () => {
  for (const job of ["a", "a", "a", "b"]) await outcomesOf(instance, { kind: "loud", job });
  const id = await sendBuild(instance, { kind: "loud", job: "c" });
  await expect.poll(() => held("loud")).toBe(1);
  expect(await outcomesOf(instance, { kind: "loud", job: "b" })).toEqual(["repeated"]);
  await instance.json("discard", "loud");
  expect(await instance.finishedRunsOf(id)).toMatchObject([{ status: "cancelled", steps: [{ status: "discarded" }] }]);
  expect(titles("loud")).toEqual(["loud a", "loud b"]);
});

test("tasks close cleans up after one definition, past its caps and its pause, and --dry-run only lists", async () => {
  const open = () => tracker.issues.filter((issue) => issue.state === "open").map((issue) => issue.title);
  const before = open();
  await setPaused(instance.store, "wide", "ana");
  const command = ["tasks", "close", "--definition", "wide", "--since", "1h"];
  expect((await instance.json(...command, "--dry-run")).items).toHaveLength(4);
  expect(open()).toEqual(before);
  expect(await instance.json(...command)).toMatchObject({ status: "completed" });
  expect(open()).toEqual(before.filter((title) => !title.startsWith("wide")));
  expect((await instance.json(...command, "--dry-run")).items).toEqual([]);
});

test("updates, links and closings count against the caps, unless they change nothing", async () => {
  const numbers = tracker.issues.flatMap((issue, index) => (issue.title.startsWith("loud") ? [`${index + 1}`] : []));
  for (const job of ["update", "link", "close"]) {
    const id = await sendBuild(instance, { kind: "sweep", job, parts: numbers });
    await expect.poll(() => held("sweep")).toBe(1);
    expect((await listTasks(instance.store, { definition: "sweep" })).items).toMatchObject([
      { status: "held", title: `issue.${job} #${numbers[1]}` },
    ]);
    expect((await overview(instance.store)).tasks.held).toBe(1);
    await decideHeld(instance.store, "sweep", "discard");
    expect(await instance.finishedRunsOf(id)).toMatchObject([{ steps: [{ status: "done" }, { status: "discarded" }] }]);
  }
  expect(await outcomesOf(instance, { kind: "sweep", job: "update", parts: numbers })).toEqual(["updated", "updated"]);
  expect(await outcomesOf(instance, { kind: "sweep", job: "close", parts: numbers })).toEqual([
    "already_closed",
    "closed",
  ]);
});

test("a task goes to its event's forge unless it names another, and two events for a key give one issue", async () => {
  const repo = github.addRepo("acme/app");
  const closed = (number: number) =>
    fromGithub("issues", {
      action: "closed",
      issue: githubIssue({ number, state: "closed", closed_at: "2027-01-02T09:00:00Z" }),
    });
  await Promise.all([instance.deliver(closed(7)), instance.deliver(closed(8))]);
  await instance.deliver({ ...closed(7), headers: { ...closed(7).headers, "x-github-delivery": "delivery-2" } });
  expect(repo.issues.map((issue) => issue.title)).toEqual(["home"]);
  expect([titles("home"), titles("named")]).toEqual([[], ["named", "named"]]);

  await instance.deliver(recorded("issue-closed"));
  expect(titles("home")).toEqual(["home"]);
});
