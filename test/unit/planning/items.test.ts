import { describe, expect, test } from "vitest";
import { UserError } from "../../../src/common/errors.ts";
import { planRun } from "../../../src/language/planning/plan-run.ts";
import { builtIn, fence, markdown, parse } from "../../support/definitions.ts";
import { NOW } from "../../support/planning.ts";

const HEAD = `trigger: { type: manual }
params: { org: { type: string, default: a } }
context_sources: [{ name: list, type: http, url: "https://example.com/list" }]`;

function read(rule: object, head = HEAD) {
  return parse(markdown(head, fence("rule", JSON.stringify({ id: "r", for_each: "context.list", ...rule }))));
}

async function plan(rule: object, list: unknown, inputs = {}, params = {}) {
  const { definition, problems } = read(rule);
  expect(problems).toEqual([]);
  const offline = () => Promise.reject(new Error("offline"));
  const all = { context: { list }, fetchContext: offline, completeList: offline, ...inputs };
  return planRun(definition, { kind: "manual", now: NOW, params }, builtIn, all);
}

const did = ({ steps }) => steps.map(({ action, input }) => `${action.slice(6)} ${input.key ?? input.title}`);

describe("an item that fails", () => {
  const task = { repo: "acme/app", title: "{{ item.name }} {{ 10 / item.n }}" };
  const [a, b, c] = [
    { name: "a", n: 1 },
    { name: "b", n: 0 },
    { name: "c", n: 2 },
  ];

  test("is named, and the steps and waits of the others go ahead", async () => {
    const planned = await plan({ task }, [a, b, { name: "d" }, c]);
    expect(did(planned)).toEqual(["create a 10", "create c 5"]);
    expect(planned.outcomes).toMatchObject([
      { outcome: "rule_eval_error", reason: expect.stringMatching(/^for the item .*"b".*zero \(and 1 more failed\)$/) },
    ]);
    const waiting = await plan({ task, wait: { for: "{{ 10 / item.n }}m" } }, [a, b, c]);
    expect(waiting.waits.map(({ value }) => value)).toEqual([a, c]);
  });

  const mended = { name: "b", n: 10 };
  test.each([
    ["mended", [a, mended, c], ["create b 1"]],
    ["mended beside a new one", [{ name: "e", n: 5 }, a, mended, c], ["create e 2", "create b 1"]],
    ["mended while the others change and move", [mended, { ...c, n: 5 }, { ...a, n: 2 }], ["create b 1"]],
    ["removed while another changes", [{ ...a, n: 5 }, c], []],
  ])("has the only turn of a second plan when it is %s", async (_name, list, expected) => {
    const { partialLists } = await plan({ task }, [a, b, c]);
    const second = await plan({ task }, list, { partialLists });
    expect([did(second), second.outcomes[0].outcome]).toEqual([expected, "matched"]);
  });

  test("is known by its place when nothing else of it is left, and is not guessed at otherwise", async () => {
    const rule = { task: { repo: "acme/app", title: "{{ 10 / item }}" } };
    const { partialLists } = await plan(rule, [1, 0]);
    expect(did(await plan(rule, [2, 5], { partialLists }))).toEqual(["create 2"]);
    const unclear = await plan(rule, [2, 5, 10], { partialLists });
    expect([unclear.steps, unclear.outcomes[0].reason]).toEqual([[], expect.stringContaining("changed too much")]);
  });
});

describe("while", () => {
  const task = { repo: "acme/app", key: "{{ item.name }}", while: "item.bad", title: "{{ item.why }}" };
  const bad = (name: string) => ({ name, bad: true, why: "broken" });
  const fine = (name: string) => ({ name, bad: false });
  const open = (...keys: any[]) => ({
    keys: {
      open: async () =>
        keys.map((key) => ({ tracker: "gitea", repo: "acme/app", rule: "r", ...(key.key ? key : { key }) })),
      currentName: async ({ repo }) => (repo === "acme/down" ? null : repo.replace("old", "app")),
    },
  });

  test("makes the task or resolves its key, for which the other templates need not evaluate", async () => {
    expect(did(await plan({ task }, [bad("a"), fine("b")]))).toEqual(["upsert a", "resolve b"]);
  });

  test.each([
    ["a key that has left", [bad("a")], ["a", "b"], ["upsert a", "resolve b"]],
    ["an empty list", [], ["a"], ["resolve a"]],
    ["no list", null, ["a"], []],
    ["another rule's key that is not listed", [], [{ key: "a", rule: "other" }], []],
    ["another rule's key that is fine", [fine("a")], [{ key: "a", rule: "other" }], ["resolve a"]],
    ["an item that the condition leaves out", [{ ...fine("a"), skip: true }], ["a", "b"], ["resolve b"]],
    ["an item that fails", [{ name: "a" }], ["a", "b"], ["resolve b"]],
    ["an item without a key", [{ bad: true }, fine("a")], ["a", "b"], ["resolve a"]],
    ["one that is left out and has no key", [{ skip: true }], ["b"], []],
    ["two items with one key", [fine("a"), bad("a")], ["a"], ["upsert a"]],
    ["a renamed repository", [bad("a")], [{ key: "a", repo: "acme/old" }], ["upsert a"]],
    ["a renamed repository that is fine", [fine("a")], [{ key: "a", repo: "acme/old" }], ["resolve a"]],
    ["a repository that may be renamed", [bad("a")], [{ key: "a", repo: "acme/down" }], ["upsert a"]],
    ["another repository", [bad("a")], [{ key: "a", repo: "acme/cli" }], ["upsert a", "resolve a"]],
    ["a resolve that is under way", [fine("a")], ["a", "b"].map((key) => ({ key, resolve: "asked" })), []],
    ["a key of a later cause", [], [{ key: "a", last: { at: "2028-01-01T00:00:00Z" } }], []],
  ])("with %s", async (_name, list, keys, expected) => {
    expect(did(await plan({ task, condition: "!has(item.skip)" }, list, open(...keys)))).toEqual(expected);
  });

  test("gives 5,000 items that are fine no steps", async () => {
    const list = Array.from({ length: 5000 }, (_, n) => fine(`${n}`));
    expect(did(await plan({ task }, list, open("17")))).toEqual(["resolve 17"]);
  });

  test("keeps the lists of different params apart", async () => {
    const rule = { task: { ...task, repo: "{{ params.org }}/app" } };
    const { list } = (await plan(rule, [bad("a")], {}, { org: "acme" })).steps[0].input;
    expect(did(await plan(rule, [], open({ key: "a", list }), { org: "other" }))).toEqual([]);
    expect(did(await plan(rule, [], open({ key: "a", list }), { org: "acme" }))).toEqual(["resolve a"]);
  });

  test("leaves a key that has left its own order", async () => {
    const last = { order: 7, order_is_time: false, at: NOW };
    const { steps } = await plan({ task: { ...task, order: "item.version" } }, [], open({ key: "a", last }));
    expect(steps[0].input).toMatchObject({ tracker: "gitea", order: 7 });
  });

  test.each([
    [{ task: { repo: "a/b", title: "T", while: "true" } }, '"while" needs a "key"'],
    [{ task: { ...task, while: "params.org" } }, "true or false"],
    [{ task: { ...task, while: "{{ item.bad }}" } }, "leave out the {{ }}"],
    [{ task: { ...task, while: null } }, "nothing follows this key"],
    [{ steps: [{ action: "issue.upsert", with: task }] }, 'is a key of a rule\'s "task"'],
  ])("is checked (%#)", (rule, message) => {
    expect(read(rule).problems).toMatchObject([{ message: expect.stringContaining(message) }]);
  });

  test("may be a plain true or false", async () => {
    expect(did(await plan({ task: { ...task, while: false } }, [bad("a")]))).toEqual(["resolve a"]);
  });
});

test("a draft that has never been synced has no tasks, and an unknown definition is an error", async () => {
  const fetchContext = () => Promise.reject(new UserError("There is no such definition.", "not_found"));
  const counting = (source: object) => ({
    context_sources: [{ name: "made", type: "tasks", ...source }],
    task: { repo: "acme/app", title: "{{ size(context.made) }}" },
  });
  expect(did(await plan(counting({}), [1], { fetchContext }))).toEqual(["create 0"]);
  expect(did(await plan(counting({ definition: "other" }), [1], { fetchContext }))).toEqual([]);
});
