import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { explain } from "../../src/operations/explain/explain.ts";
import { backtest } from "../../src/operations/history/backtest.ts";
import { replay } from "../../src/operations/history/replay.ts";
import { syncFiles } from "../../src/operations/sync.ts";
import { BUILD_ENV, BUILD_FILES, type Build, buildDefinition, sendBuild } from "../support/builds.ts";
import { fence, markdown } from "../support/definitions.ts";
import { fromGithub, githubIssue } from "../support/deliveries.ts";
import { type FakeGitHub, startFakeGitHub } from "../support/fake-github.ts";
import { createInstance, type Instance } from "../support/instance.ts";

let instance: Instance;
let github: FakeGitHub;

const key = "{{ event.job }}";
const DAY = 86_400_000;
const ON_BUILD = "trigger: { type: event, event_type: ci.build }";

beforeAll(async () => {
  github = await startFakeGitHub();
  github.addRepo("acme/app");
  instance = await createInstance({
    env: { ...BUILD_ENV, ...github.settings, ISSUE_SINK: "github" },
    files: {
      ...BUILD_FILES,
      ...buildDefinition("keyed", { title: "{{ event.job }} fails", key }),
      ...buildDefinition("asleep", { title: "T" }, { head: "status: paused" }),
      ...buildDefinition(
        "wide",
        { title: "wide {{ item }}" },
        { head: "governance: { max_tasks_per_run: 1 }", rule: { for_each: "event.parts" } },
      ),
      ...buildDefinition("wrong", { title: "{{ event.parts[3] }}" }),
      "activity-definitions/closings.md": markdown(
        "trigger: { type: event, event_type: github.issue.closed }",
        fence("rule", 'id: note\ncondition: event.issue_title == "never"\ntask: { title: T }'),
      ),
    },
  });
  await instance.start();
});

afterAll(async () => {
  await instance.remove();
  await github.close();
});

const settings = () => loadSettings(instance.variables, instance.root);

async function sync(files: Record<string, string | null>) {
  instance.write(files);
  expect((await syncFiles(instance.store, settings(), { what: "everything" })).problems).toEqual([]);
}

async function build(given: Build) {
  const id = await sendBuild(instance, given);
  await instance.finishedRunsOf(id);
  return id;
}

async function verdicts(id: string) {
  const { causes } = await explain(instance.store, id);
  return Object.fromEntries(causes[0].definitions.map((verdict) => [verdict.definition, verdict]));
}

const outcome = async (id: string, definition: string) => (await verdicts(id))[definition].outcome;

/** The titles of the issues that a definition has opened. */
async function opened(lineage: string) {
  const steps = await instance.db.ledgerStep.findMany({ where: { lineage, outcome: "created" } });
  return steps.map((step) => (step.input as any).title).sort();
}

describe("explain", () => {
  let first: string;

  test("says what each definition did, by the revision that the event met", async () => {
    first = await build({ kind: "keyed", job: "lint" });
    await sync({ ...buildDefinition("asleep", { title: "T" }), ...buildDefinition("later", { title: "T" }) });
    expect(await verdicts(first)).toMatchObject({
      keyed: { outcome: "created", issues: [expect.stringContaining("/acme/app/issues/")] },
      asleep: { outcome: "paused" },
      wide: { outcome: "not_matched", reason: 'event.kind == "wide" is false: event.kind is "keyed"' },
      closings: { outcome: "no_trigger" },
      later: { outcome: "not_synced_yet" },
    });
    const { stdout } = await instance.cli(["explain", first]);
    expect(stdout).toContain("keyed: created: It opened http");
    expect(stdout).toContain("No trigger for this event type: closings");
  });

  test("finds the runs of an issue, a task and a run", async () => {
    const again = await build({ kind: "keyed", job: "lint" });
    const old = await build({ kind: "keyed", job: "lint", at: new Date(Date.now() - DAY).toISOString() });
    expect([await outcome(again, "keyed"), await outcome(old, "keyed")]).toEqual(["repeated", "stale"]);

    const { issues, run } = (await verdicts(first)).keyed;
    const eventsOf = async (id) => (await explain(instance.store, id)).causes.map(({ event }) => event?.id);
    expect(await eventsOf(`${issues[0].replace("acme", "Acme")}#issuecomment-3`)).toEqual([first, again]);
    expect(await eventsOf(run?.id)).toEqual([first]);
    expect(await eventsOf(run?.steps[0].id)).toEqual([first]);
  });

  test("tells held, failed and debounced apart", async () => {
    const wide = await sendBuild(instance, { kind: "wide", parts: ["a", "b"] });
    await instance.runsOf(wide);
    await expect.poll(() => outcome(wide, "wide")).toBe("held");
    const { wrong } = await verdicts(await build({ kind: "wrong" }));
    expect(wrong).toMatchObject({ outcome: "failed", rules: [{ outcome: "rule_eval_error" }] });

    await sync(buildDefinition("slow", { title: "T" }, { trigger: { debounce: { key, wait: "1h", max_wait: "2h" } } }));
    const waiting = await sendBuild(instance, { kind: "slow" });
    await instance.runsOf(waiting);
    expect(await outcome(waiting, "slow")).toBe("debounced");
    await sync({ "activity-definitions/slow.md": null });
  });

  test("knows a repeat's delivery id, an echo, and a refused delivery", async () => {
    await build({ kind: "keyed", job: "lint", ok: true });
    const write = await instance.db.trackerWrite.findFirstOrThrow({ where: { kind: "closed" } });
    const issue = githubIssue({ number: write.issue_number, closed_at: new Date().toISOString() });
    const closed = fromGithub("issues", { action: "closed", issue, sender: { login: write.account } });
    await instance.deliver(closed);
    await instance.send({ ...closed, headers: { ...closed.headers, "x-github-delivery": "second" } });
    await expect.poll(() => outcome("second", "closings")).toBe("echo");

    const headers = { ...closed.headers, "x-github-delivery": "unsigned" };
    await fetch(`${instance.url}/webhooks/github`, { method: "POST", headers, body: closed.body });
    await expect
      .poll(async () => (await explain(instance.store, "unsigned")).refusals)
      .toMatchObject([{ status: 401 }]);
    expect((await instance.json("deliveries")).counts).toEqual([{ source: "github", status: 401, count: 1 }]);
  });

  test("finds a parked message by its event's id, and says where to look for an unknown one", async () => {
    const payload = JSON.stringify({ id: "mine", type: "no.such" });
    await instance.db.parkedMessage.create({ data: { id: "bus-1", payload, reason: "No such type." } });
    // However many came after it, and however long their ids are.
    await instance.db.$executeRaw`
      INSERT INTO parked_messages (id, payload, reason)
      SELECT 'later-' || n, json_build_object('id', repeat(md5(n::text), 100), 'delivery_id', 'sent-' || n), 'No type.'
      FROM generate_series(1, 1001) n`;
    expect((await explain(instance.store, "mine")).parked).toMatchObject([{ id: "bus-1" }]);
    expect((await explain(instance.store, "sent-7")).parked).toMatchObject([{ id: "later-7" }]);
    await instance.db.parkedMessage.deleteMany({ where: { id: { startsWith: "later-" } } });
    await expect(explain(instance.store, "no\0thing")).rejects.toThrow("activity-core deliveries");
  });
});

describe("backtest", () => {
  const over = async (content: string, path = "draft.md", more = {}) => {
    const request = { files: [{ path, content }], since: new Date(Date.now() - 7 * DAY), ...more };
    return (await backtest(instance.store, request)).definitions[0];
  };

  test("agrees with the live runs, shows the difference from the synced version, and writes nothing", async () => {
    const [draft] = Object.values(buildDefinition("keyed", { title: "{{ event.job }} fails" }));
    instance.write({ "drafts/keyed.md": draft });
    const rows = () => Promise.all([instance.db.activityRun.count(), instance.db.catalogueRevision.count()]);
    const before = await rows();
    const [result] = (await instance.json("backtest", "drafts/keyed.md", "--since", "7d")).definitions;
    expect(result.totals).toMatchObject({ opened: 3, closed: 0 });
    expect(result.synced).toMatchObject({
      totals: { opened: 1, repeated: 1, stale: 1, closed: 1 },
      only_draft: { count: 2 },
      only_synced: { count: 1, items: [{ kind: "closed", key: "lint" }] },
    });
    const { stdout, stderr } = await instance.cli(["backtest", "drafts"]);
    expect(stdout).toContain("Only the draft:");
    expect(stderr).toContain("Backtesting keyed");
    expect(await rows()).toEqual(before);
  });

  test("runs a calendar over its past occurrences, and reads each context once", async () => {
    const head = "trigger: { type: interval, every: 1d }\ncontext_sources: [{ name: all, type: repos, org: acme }]";
    const rule = "id: r\nfor_each: context.all\ntask: { repo: '{{ item.full_name }}', title: T }";
    let reads = 0;
    const reader = () => ({ fetchContext: async () => [{ full_name: `acme/app${++reads}` }] });
    const result = await over(markdown(head, fence("rule", rule)), "daily.md", { reader });
    expect([result.days.length, result.totals.opened, reads]).toEqual([7, 7, 1]);
    expect(result.notes).toEqual([expect.stringContaining("context.all")]);
  });

  test("goes through several batches, and leaves out echoes and pruned events", async () => {
    await instance.db.$executeRaw`
      INSERT INTO events (id, publisher, type, version, timestamp, attributes, incomplete, chain, revision, echo_of)
      SELECT n, 'old', (ARRAY['gitea.push', 'gitea.tag.created'])[n % 2 + 1], 1, now(),
             CASE WHEN n > 3 THEN '{"repo_full_name": "acme/app"}'::json END, '{}', '{}', 1, CASE n WHEN 4 THEN 'x' END
      FROM generate_series(1, 1204) n`;
    const head = "trigger: { type: event, event_type: [gitea.push, gitea.tag.created] }";
    const result = await over(markdown(head, fence("rule", "id: r\ntask: { title: T }")));
    expect(result).toMatchObject({
      events: { tried: 1200, echoes: 1, pruned: 3 },
      totals: { opened: 200, held: 1000 },
    });
  });

  test("reports a broken draft, and refuses a time in the future", async () => {
    instance.write({ "drafts/bad.md": markdown(ON_BUILD, fence("rule", "id: r\ntask: { title: '{{ event.jbo }}' }")) });
    expect(await instance.cli(["backtest", "drafts/bad.md"])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/bad.md:6.*job/),
    });
    await expect(over("", "x.md", { since: new Date(Date.now() + DAY) })).rejects.toThrow("past 10 years");
  });
});

describe("replay", () => {
  async function again(request: Parameters<typeof replay>[2]) {
    const result = await replay(instance.store, settings(), request);
    const id = { in: result.items.flatMap((item) => item.run_id ?? []) };
    await expect
      .poll(() => instance.db.activityRun.count({ where: { id, finished_at: { not: null } } }))
      .toBe(id.in.length);
    return result;
  }

  const rule = (id: string, more = "") =>
    fence("rule", `id: ${id}\ncondition: event.kind == "late"\n${more}task: { title: ${id} }`);
  const late = (...rules: string[]) => ({ "activity-definitions/late.md": markdown(ON_BUILD, ...rules) });
  let event: string;

  test("runs an event through a definition that came later, once, however many ask at once", async () => {
    event = await build({ kind: "late" });
    await sync(late(rule("one")));
    expect(await instance.json("replay", event, "--dry-run")).toMatchObject({ queued: 1, items: [{ run_id: null }] });
    const both = await Promise.all([again({ events: [event] }), again({ events: [event] })]);
    expect(both.map(({ queued }) => queued).sort()).toEqual([0, 1]);
    expect(await opened("late")).toEqual(["one"]);
    expect(await outcome(event, "late")).toBe("created");
  });

  test("runs a new rule, and not one that has acted, even if its steps have changed", async () => {
    await sync(late(rule("one", "for_each: '[1, 2]'\n"), rule("two")));
    await again({ events: [event] });
    expect(await opened("late")).toEqual(["one", "two"]);
  });

  test("gives no second issue after a rule or its definition was renamed", async () => {
    await sync(late(rule("uno"), rule("two")));
    expect((await again({ events: [event] })).items).toMatchObject([
      { status: "skipped", reason: expect.stringContaining("renamed") },
    ]);
    await sync({
      "activity-definitions/late.md": null,
      "activity-definitions/tardy.md": markdown(ON_BUILD, rule("two")),
    });
    expect((await again({ events: [event] })).items).toMatchObject([{ definition: "tardy", status: "skipped" }]);
  });

  test("forms bursts as the events arrived, and never splits one", async () => {
    const ids = await Promise.all([1, 2, 3].map(() => sendBuild(instance, { kind: "burst", job: "j" })));
    await Promise.all(ids.map(instance.finishedRunsOf));
    const condition = 'event.kind == "burst"';
    const trigger = { debounce: { key, wait: "30s", max_wait: "1m" } };
    await sync(buildDefinition("burst", { title: "{{ size(events) }}" }, { trigger }));
    expect(await again({ events: ids })).toMatchObject({ queued: 1 });

    const rules = ["open", "more"].map((id) => ({ id, condition, task: { title: `${id} {{ size(events) }}` } }));
    const fences = rules.map((one) => fence("rule", JSON.stringify(one)));
    await sync({ "activity-definitions/burst.md": markdown(ON_BUILD, ...fences) });
    await again({ events: [ids[1]] });
    expect(await again({ since: new Date(Date.now() - DAY), definition: "burst" })).toMatchObject({ queued: 0 });
    expect(await opened("burst")).toEqual(["3", "more 3"]);
  });

  test("queues nothing where only the rules that have acted can match", async () => {
    const result = await again({ since: new Date(Date.now() - 7 * DAY), definition: "keyed" });
    expect(result).toMatchObject({ queued: 0, skipped: 4 });
  });

  test("leaves out echoes, and needs to be told which events", async () => {
    expect(await again({ events: ["second"] })).toMatchObject({ queued: 0, events: { echoes: 1 } });
    expect((await instance.cli(["replay"])).code).toBe(2);
  });
});
