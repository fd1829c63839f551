import { describe, expect, test, vi } from "vitest";
import { finishStep } from "../../../src/language/planning/finish-step.ts";
import { flowKey } from "../../../src/language/planning/flow-key.ts";
import { tasksOf } from "../../../src/language/planning/plan-run.ts";
import {
  caused,
  definition,
  event,
  NOW,
  onEvents,
  plan,
  rule,
  step,
  vocabulary,
  WEEKLY,
} from "../../support/planning.ts";

const planRule = (given, attributes = {}, inputs = {}) =>
  plan(definition({ rules: [rule(given)] }), caused(event(attributes)), inputs);
const inputOf = async (given, attributes = {}) => {
  const { outcomes, steps } = await planRule(given, attributes);
  return steps[0]?.input ?? outcomes[0].reason;
};
const outcomes = (planned) => planned.outcomes.map(({ outcome }) => outcome);
const http = (name, url = `https://example.com/${name}`) => ({ name, type: "http", url, timeout: 1000 });
const file = (more = {}) => ({
  name: "file",
  type: "repo-file",
  tracker: null,
  repo: null,
  path: "SECURITY.md",
  ref: null,
  parse: null,
  ...more,
});

describe("rules", () => {
  test("every matching rule fires, and an error fails its rule alone", async () => {
    const broken = [
      step("issue.create", { title: "first" }),
      step("issue.create", { title: "{{ 1 / event.commits_count }}" }, { id: "two" }),
    ];
    const rules = [
      rule({ id: "a" }),
      rule({ id: "b", steps: broken }),
      rule({ id: "c", condition: "false" }),
      rule({ id: "d" }),
    ];
    const planned = await plan(definition({ rules }), caused(event()));
    expect(outcomes(planned)).toEqual(["matched", "rule_eval_error", "not_matched", "matched"]);
    expect(planned.outcomes[1].reason).toBe("two: title: division by zero");
    expect(planned.steps[0]).toMatchObject({ rule: "a", item: "", step: "task", origin: "gitea", deferred: null });
    expect(tasksOf(planned)).toEqual(
      ["a", "d"].map((id) => ({ rule: id, repo: "acme/app", title: "T", body: "", labels: [], assignees: [] })),
    );
  });

  test.each([
    ["event.commits_count > 1 && event.branch == 'main'", `event.branch == 'main' is false: event.branch is "dev"`],
    ["event.private && event.branch == 'main'", "event.private is false"],
    [
      "true && ((event.commits_count + 1) > 5 || !(event.branch == 'dev'))",
      `(event.commits_count + 1) > 5 || !(event.branch == 'dev') is false: event.commits_count is 2, event.branch is "dev"`,
    ],
    [
      "event.changed_files.exists(f, f.glob('db/**'))",
      `event.changed_files.exists(f, f.glob('db/**')) is false: event.changed_files is ["a"]`,
    ],
    ["event.labels.nope == 'x' && event.sender != ''", `event.sender != '' is false: event.sender is ""`],
  ])("%s says why it did not match", async (condition, reason) => {
    expect(await inputOf({ condition }, { branch: "dev", commits_count: 2, changed_files: ["a"] })).toBe(reason);
  });

  test("a reason stays short", async () => {
    expect((await inputOf({ condition: "event.branch == 'a'" }, { branch: "x".repeat(1e6) })).length).toBeLessThan(200);
  });

  test("each cause runs the rules that are on it, and by hand those that do without an event", async () => {
    const task = { title: "T", repo: "acme/ops" };
    const rules = [["push"], ["schedule"], null].map((on) => rule({ on, task }));
    const mixed = definition({ triggers: [onEvents("push", "release"), WEEKLY], rules });
    const manual = { kind: "manual", now: NOW, params: {} };
    const released = await plan(mixed, caused(event({}, { type: "release" })));
    expect(released.outcomes[0].reason).toBe("it runs on push, and this is release");
    expect(outcomes(released)).toEqual(["not_matched", "not_matched", "matched"]);
    expect(outcomes(await plan(mixed, { kind: "schedule", now: NOW, nominal: NOW }))).toEqual([
      "not_matched",
      "matched",
      "matched",
    ]);
    expect(outcomes(await plan(mixed, manual))).toEqual(["not_matched", "matched", "matched"]);

    const forEvents = definition({ rules: [rule({ task }), rule(), rule({ task, condition: "event.private" })] });
    expect((await plan(forEvents, manual)).outcomes.map(({ reason }) => reason)).toEqual([
      null,
      ...Array(2).fill("it needs an event, and this is a manual run"),
    ]);
  });

  test("params, run, now and a burst are in scope", async () => {
    const params = { size: { type: "integer", default: 2 }, name: { type: "string" } };
    const title =
      "{{ params.size + 1 }} [{{ params.name }}] {{ run.event_id }} {{ now.getHours() }} {{ events.map(e, e.branch) }}";
    const burst = caused(event({ branch: "a" }), event({ branch: "b" }, { id: "e2" }));
    const planned = await plan(
      definition({ params, timezone: "Asia/Tokyo", rules: [rule({ task: { title } })] }),
      burst,
    );
    expect(planned.steps[0].input.title).toBe("3 [] e2 18 a, b");
  });

  test("an instruction has an outcome, and its values stay apart from its prompt", async () => {
    const instruction = (condition) => ({
      id: "i",
      on: null,
      condition,
      prompt: "Read {{ event.branch }}.",
      target: "new",
      allow: { repos: null, labels: [], assignees: [], max_tasks: 3 },
    });
    const planned = await plan(
      definition({ instructions: [instruction(null), instruction("false")] }),
      caused(event({ branch: "@x" })),
    );
    expect(outcomes(planned)).toEqual(["matched", "not_matched"]);
    expect(planned.instructions).toEqual([
      { id: "i", prompt: [{ text: "Read " }, { expression: "event.branch", value: "@x" }, { text: "." }] },
    ]);
  });
});

describe("for_each", () => {
  const each = { for_each: "event.extra", condition: "item.n > 0", task: { title: "{{ item.n }}" } };

  test("gives one set of steps for each distinct item, whose identity is its value", async () => {
    const first = await planRule(each, { extra: [{ n: 1, m: 0 }, { n: 0 }, { m: 0, n: 1 }, { n: 2 }] });
    const second = await planRule(each, { extra: [{ n: 2 }, { n: 1, m: 0 }] });
    expect(first.steps.map(({ input }) => input.title)).toEqual(["1", "2"]);
    expect(second.steps.map(({ item }) => item)).toEqual(first.steps.map(({ item }) => item).reverse());
  });

  test("items keep their declared types", async () => {
    expect(await inputOf({ for_each: "[now]", task: { title: "{{ item.monthName() }}" } })).toMatchObject({
      title: "January",
    });
  });

  test.each([
    [[], "for_each has no items: event.extra is empty"],
    [[{ n: 0 }, { n: -1 }], "none of the 2 items matches. For the first, item.n > 0 is false: item.n is 0"],
    [[{ n: 0 }, {}], 'for the item {}: condition: item has no "n"'],
    ["text", 'for_each: expected a list, but got "text"'],
    [Array(10_001).fill(1), "the list has 10001 items, and may have 10000"],
  ])("says why there is no task (%#)", async (extra, reason) => {
    expect(await inputOf(each, { extra })).toContain(reason);
  });

  test("the output of all items together is bounded", async () => {
    const attributes = { extra: Array.from({ length: 200 }, (_, n) => n), branch: "x".repeat(100_000) };
    const reason = await inputOf(
      { for_each: "event.extra", task: { title: "T", body: "{{ event.branch }}" } },
      attributes,
    );
    expect(reason).toContain("more work than is allowed");
  });
});

describe("context", () => {
  test("only what a rule that can still match reads is fetched, in parallel and once", async () => {
    const waiting = [];
    const fetchContext = vi.fn(
      ({ url }) =>
        new Promise((resolve) => {
          waiting.push(() => resolve({ ok: true, url }));
          if (waiting.length === 2) for (const release of waiting) release();
        }),
    );
    const context_sources = [
      http("a"),
      http("b"),
      http("twin", "https://example.com/a"),
      http("unread"),
      { name: "off", type: "static", value: false },
    ];
    const rules = [
      rule({ condition: "context.a.ok && context.b.ok", task: { title: "{{ context.twin.url }}" } }),
      rule({ condition: "context.unread.ok && event.private" }),
      rule({ condition: "context.unread.ok && context.off" }),
      rule({ condition: "!context.a.ok", task: { title: "{{ context.unread }}" } }),
      rule({ for_each: "context.unread", condition: "event.private && item" }),
    ];
    const planned = await plan(definition({ context_sources, rules }), caused(event()), { fetchContext });
    expect(outcomes(planned)).toEqual(["matched", ...Array(4).fill("not_matched")]);
    expect(fetchContext.mock.calls.map(([{ url }]) => url)).toEqual(["https://example.com/a", "https://example.com/b"]);
  });

  test("at most 16 requests are under way", async () => {
    let [open, most] = [0, 0];
    async function fetchContext() {
      most = Math.max(most, ++open);
      await new Promise(setImmediate);
      return open--;
    }
    const context_sources = [http("a", "https://example.com/{{ item }}")];
    const extra = Array.from({ length: 200 }, (_, n) => n);
    const given = { for_each: "event.extra", context_sources, condition: "context.a > 0" };
    expect([(await planRule(given, { extra }, { fetchContext })).steps.length, most]).toEqual([200, 16]);
  });

  test("a failed source fails only the rules that read it, also through default()", async () => {
    const rules = [rule({ condition: "default(context.a.ok, false)" }), rule()];
    const planned = await plan(definition({ context_sources: [http("a")], rules }), caused(event()));
    expect(outcomes(planned)).toEqual(["rule_eval_error", "matched"]);
    expect(planned.outcomes[0].reason).toBe('condition: the context source "a" failed: offline');
  });

  test("a rule's own sources see the item", async () => {
    const fetchContext = vi.fn(async (request) =>
      request.type === "repos"
        ? ["a", "b", "c"].map((name) => ({ full_name: `acme/${name}`, fork: name === "c" }))
        : { exists: request.repo === "acme/a" },
    );
    const repos = { name: "repos", type: "repos", tracker: null, org: "acme", topic: null, archived: false };
    const each = rule({
      for_each: "context.repos",
      context_sources: [file({ repo: "{{ item.full_name }}" })],
      condition: "!context.file.exists && !item.fork",
      task: { title: "T", repo: "{{ item.full_name }}" },
    });
    const planned = await plan(definition({ context_sources: [repos], rules: [each] }), caused(event()), {
      fetchContext,
    });
    expect(tasksOf(planned).map(({ repo }) => repo)).toEqual(["acme/b"]);
    expect(fetchContext.mock.calls.map(([{ tracker, repo }]) => `${tracker} ${repo}`)).toEqual([
      "gitea undefined",
      "gitea acme/a",
      "gitea acme/b",
    ]);
  });

  test("values cannot move a request elsewhere", async () => {
    const asked = async (source, branch) => {
      const fetchContext = vi.fn(async () => ({}));
      const planned = await planRule(
        { context_sources: [source], condition: `has(context.${source.name})` },
        { branch },
        { fetchContext },
      );
      return fetchContext.mock.calls[0]?.[0] ?? planned.outcomes[0].reason;
    };
    const source = http("a", "https://example.com/{{ event.branch }}/x?q={{ event.branch }}");
    expect((await asked(source, "../a?b#c&")).url).toBe("https://example.com/..%2Fa%3Fb%23c%26/x?q=..%2Fa%3Fb%23c%26");
    expect(await asked(source, "..")).toContain("has . or .. in its path");
    expect(await asked(file({ path: "docs/{{ event.branch }}" }), "../../x")).toContain("has .. in it");
    expect(await asked(file(), "")).toMatchObject({ repo: "acme/app", tracker: "gitea" });
  });

  test("rotations are worked out here, and a test's values stand in for sources", async () => {
    const oncall = {
      name: "oncall",
      type: "rotation",
      members: ["ana", "ben"],
      every: "1w",
      start: "2026-12-28",
      overrides: [],
    };
    const given = {
      context_sources: [oncall, http("a")],
      task: { title: "{{ context.oncall.current }} {{ context.a }}" },
    };
    expect((await planRule(given, {}, { context: { a: 5 } })).steps[0].input.title).toBe("ben 5");
  });
});

describe("a list that was cut short", () => {
  const cut = () => event({ changed_files: ["a"] }, { incomplete: ["changed_files"] });
  const rules = [
    rule({ condition: "'db/x' in event.changed_files" }),
    rule({ condition: "events.exists(e, 'db/x' in e.changed_files)" }),
    rule({ condition: "'db/x' in event.changed_files && event.private" }),
    rule({ condition: "size(events) == 1" }),
  ];

  test("is fetched once", async () => {
    const completeList = vi.fn(async () => ["a", "db/x"]);
    const cause = caused(cut());
    expect(outcomes(await plan(definition({ rules }), cause, { completeList }))).toEqual([
      "matched",
      "matched",
      "not_matched",
      "matched",
    ]);
    expect(completeList).toHaveBeenCalledOnce();
    expect(cause.events).toEqual([cut()]);
  });

  test("or is an error", async () => {
    const planned = await plan(definition({ rules }), caused(cut()));
    expect(outcomes(planned)).toEqual(["rule_eval_error", "rule_eval_error", "not_matched", "matched"]);
    expect(planned.outcomes[0].reason).toContain("event.changed_files is incomplete");
  });
});

describe("inputs", () => {
  test("a keyed task comes out as a TaskSpec", async () => {
    const task = {
      key: " {{ event.commits_count }} ",
      title: "{{ event.branch }}\n",
      body: "Said: [{{ event.sender }}]",
      labels: ["ci", "{{ event.changed_files }}", "{{ event.commits_count }}", "{{ event.extra }}"],
      milestone: "{{ event.sender }}",
      due: "3d",
    };
    expect(
      await inputOf({ task }, { branch: "a\r\n b {{ now }}", commits_count: 7, changed_files: ["CI", "", "x"] }),
    ).toEqual({
      repo: "acme/app",
      key: "7",
      order: Date.parse(NOW),
      title: "a b {{ now }}",
      body: "Said: []",
      labels: ["ci", "x", "7"],
      assignees: [],
      due: "2027-01-07",
    });
  });

  test.each([
    ["{{ event.commits_count }}", 7],
    ["{{ event.pushed_at }}", 1000],
    [3, 3],
  ])("the order %s", async (order, expected) => {
    const attributes = { commits_count: 7, pushed_at: "1970-01-01T00:00:01Z" };
    expect((await inputOf({ task: { title: "T", key: "k", order } }, attributes)).order).toBe(expected);
  });

  test.each([
    [{ title: " {{ event.sender }}" }, "title is empty"],
    [{ key: "{{ event.sender }}" }, "key is empty"],
    [{ key: "k".repeat(501) }, "may have 500"],
    [{ key: "k", order: "{{ event.extra }}" }, "order must be a number or a time"],
    [{ key: "k", on_repeat: "{{ event.branch }}" }, "on_repeat must be one of"],
    [{ repo: "acme/{{ event.branch }}" }, '"acme/.." is not a repository'],
    [{ repo: "{{ event.sender }}" }, "is not a repository"],
    [{ repo: "a//c" }, "is not a repository"],
    [{ tracker: "no name" }, "tracker must"],
    [{ due: "soon" }, "soon"],
  ])("%j is refused", async (task, reason) => {
    expect(await inputOf({ task: { title: "T", ...task } }, { branch: ".." })).toContain(reason);
  });

  test("an action's input keeps JSON types, gets defaults and is validated", async () => {
    const deploy = (input, attributes) => inputOf({ steps: [step("deploy", input)] }, attributes);
    const input = {
      target: "web",
      notes: "{{ event.changed_files }}",
      settings: { n: "{{ event.commits_count }}", text: "@{{ 1 }}" },
    };
    expect(await deploy(input, { commits_count: 2, changed_files: ["@sam"] })).toEqual({
      target: "web",
      replicas: 1,
      notes: ["@\u200bsam"],
      settings: { n: 2, text: "@1" },
    });
    expect(await deploy({ target: "web", replicas: "{{ 9 }}" })).toBe("task: replicas must be <= 5");
    expect(await deploy({ target: "{{ event.branch }}" }, { branch: `${"a".repeat(5000)}!` })).toContain(
      "must match pattern",
    );
  });
});

test("a step that reads earlier steps is finished later, from the stored plan", async () => {
  const comment = {
    number: "{{ steps.task.output.number }}",
    body: "{{ item }} {{ context.a }} {{ steps.build.output.url }} {{ steps.never.status }} {{ event.changed_files }}",
  };
  const steps = [
    step("issue.create", { title: "T" }),
    step("deploy", { target: "web" }, { id: "build" }),
    step("deploy", { target: "web" }, { id: "never", condition: "event.private" }),
    step("issue.comment", comment, { id: "tell", condition: "steps.build.code == 0" }),
  ];
  const chained = definition({ context_sources: [http("a")], rules: [rule({ for_each: "['x']", steps })] });
  const cause = caused(event({ changed_files: [] }, { incomplete: ["changed_files"] }));
  const planned = await plan(chained, cause, { fetchContext: async () => "y", completeList: async () => ["z"] });
  const [first, , tell] = JSON.parse(JSON.stringify(planned.steps));
  expect(tell.input).toEqual({
    ...comment,
    repo: "acme/app",
    body: "x y {{ steps.build.output.url }} {{ steps.never.status }} z",
  });

  const done = (output, code = 0) => ({ status: "done", code, output, error: "" });
  const finish = (stored, results) => finishStep(chained, cause, vocabulary, stored, results);
  expect(finish(tell, { task: done({ number: 4 }), build: done({ url: "@sam" }) })).toEqual({
    repo: "acme/app",
    number: 4,
    body: "x y @\u200bsam skipped z",
  });
  expect(finish(tell, { build: done({}, 1) })).toBeNull();
  expect(() => finish(tell, { build: done({}) })).toThrow("number must be >= 1");
  expect(finish(first, {})).toEqual(first.input);
});

test("a flow key is short, and is there for every event", () => {
  const key = (template, attributes) => flowKey(definition(), template, event(attributes), vocabulary);
  expect(key("{{ event.repo_full_name }}:{{ event.branch }}", { branch: "main" })).toBe("acme/app:main");
  expect(key("{{ event.branch }}", { branch: "x".repeat(5000) })).toHaveLength(32);
  expect(key("{{ event.labels.team }}", {})).toBe("");
});
