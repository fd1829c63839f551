/** Input far past each limit of size, nesting, count and work is refused, by a process that has little memory. */
import { once } from "node:events";
import { truncateSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { pipeline, Readable } from "node:stream";
import { createGzip } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { signDelivery } from "../../src/ingest/signatures.ts";
import { fit } from "../../src/trackers/ledger/fit.ts";
import { cappedProcess } from "../support/capped.ts";
import { sinkFor } from "../support/contract/world.ts";
import { fence, folderWith, markdown, parse } from "../support/definitions.ts";
import { recorded } from "../support/deliveries.ts";
import { startFakeGitHub } from "../support/fake-github.ts";
import { event } from "../support/planning.ts";

const call = cappedProcess();

const MIB = 1024 * 1024;
const PUSH = "trigger: { type: event, event_type: gitea.push }";
const TASK = "task: { title: T, repo: acme/app }";

const numbers = (length) => Array.from({ length }, (_, index) => String(index));
const many = (count, item, separator = ",") => numbers(count).map(item).join(separator);
const listOf = (count, item) => `[${Array(count).fill(item)}]`;
const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
const long = (length = 500_000) => "a".repeat(length);

const rules = (count, lines, head = PUSH) =>
  markdown(head, ...numbers(count).map((index) => fence("rule", `id: r${index}\n${lines}`)));
const withRule = (lines) => rules(1, lines);
const withHead = (lines) => rules(1, TASK, `${PUSH}\n${lines}`);
const withTrigger = (keys) => rules(1, TASK, `trigger: { ${keys} }`);
const withCondition = (source) => withRule(`condition: |\n  ${source}\n${TASK}`);
const withSource = (keys) => withHead(`context_sources: { name: a, ${keys} }`);
const withValue = (value) => withSource(`type: static, value: ${value}`);
const withRrule = (rrule) => withTrigger(`type: recurrence, start: 2027-01-01, rrule: "${rrule}"`);
const ROTATION = "type: rotation, start: 1990-01-01";

/** Takes no room on the disk. */
function hugeFile() {
  const path = join(folderWith({ huge: "" }), "huge");
  truncateSync(path, 4096 * MIB);
  return path;
}

function* endless(start = "") {
  yield start;
  for (const chunk = Buffer.alloc(MIB, " "); ; ) yield chunk;
}

describe("a definition", () => {
  const bomb = many(30, (level) => `&n${Number(level) + 1} [*n${level}, *n${level}, *n${level}]`);

  test("of 4 GiB is not read", async () => expect(await call("checkPath", hugeFile())).toContain("larger than 1 MiB"));

  test.each([
    ["size", withRule(TASK) + long(20 * MIB), "larger than 1 MiB"],
    ["YAML parts", withValue(listOf(500_000, 1)), "more than 200000 keys"],
    ["open brackets", withValue("[".repeat(1_000_000)), "more than 200000 keys"],
    ["YAML nesting", withValue(nested(100)), "nested more than 32 deep"],
    ["YAML nesting beyond the stack", withValue(nested(50_000)), "nested too deeply"],
    ["aliases", withValue(`[&a [1], ${listOf(20_000, "*a")}]`), "more than 100 aliases"],
    ["copies by aliases", withValue(`[&n0 [1], ${bomb}]`), "more than 100 copies"],
    ["Markdown nesting", `${withRule(TASK)}${"- ".repeat(500_000)}a`, "nested more than 20 deep"],
    ["id", withHead(`id: ${long()}`), "at most 100 characters"],
    ["triggers", rules(1, TASK, `trigger: ${listOf(5000, "{ type: manual }")}`), "at most 50 items"],
    ["context sources", withHead(`context_sources: ${listOf(5000, "{ name: a }")}`), "at most 50 items"],
    ["params", withHead(`params: { ${many(5000, (index) => `p${index}: {}`)} }`), "at most 200"],
    ["steps", withRule(`steps: ${listOf(5000, "{ action: notify }")}`), "at most 100 items"],
    ["debounce", withTrigger("type: event, event_type: gitea.push, debounce: { wait: 31d }"), "to 30d"],
    ["time-out", withSource("type: http, url: https://example.com, timeout: 61s"), "to 60s"],
    ["expression's length", withCondition(`"${long()}" == ""`), "at most 20000 characters"],
    ["expression's parts", withCondition(`${"1+".repeat(9000)}1 > 0`), "(2000)"],
    ["expression's nesting", withCondition(`${"(".repeat(9000)}true${")".repeat(9000)}`), "(64)"],
    ["pattern's length", withCondition(`"".matches("${long(19_000)}")`), "at most 4000 characters"],
    ["pattern's instructions", withCondition(`"".matches("(${long(300)}){1000}")`), "too big"],
    ["cron", withTrigger(`type: cron, cron: "${"1,".repeat(400_000)}"`), "longer than 1000 characters"],
    ["interval", withTrigger("type: interval, every: 9000h"), "1s to 8760h"],
    ["one-off", withTrigger("type: scheduled, at: 9999-01-01"), "before the year 2100"],
    ["days off", withTrigger(`type: cron, cron: "@daily", days_off: { dates: ${listOf(20_000, 1)} }`), "most 1000"],
    ["rrule's length", withRrule(`FREQ=DAILY;BYHOUR=${"1,".repeat(400_000)}1`), "longer than 2000 characters"],
    ["rrule's COUNT", withRrule("FREQ=SECONDLY;COUNT=1000000000"), "COUNT takes 1 to 9999"],
    ["rrule's INTERVAL", withRrule("FREQ=DAILY;INTERVAL=1000000000"), "INTERVAL takes 1 to 9999"],
    ["rrule's times", withRrule(`FREQ=YEARLY;BYMINUTE=${numbers(60)};BYSECOND=${numbers(60)}`), "limit is 100"],
    ["rrule's steps", withRrule("FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30"), "more than 20000 steps"],
    ["members", withSource(`${ROTATION}, every: 1w, members: ${listOf(20_000, "a")}`), "most 1000"],
    ["overrides", withSource(`${ROTATION}, every: 1w, members: a, overrides: ${listOf(20_000, 1)}`), "most 1000"],
    ["due", withRule("task: { title: T, due: 1000000000 working days }"), "more than 1000 working days"],
  ])("is refused for its %s", async (_limit, text, refusal) => {
    expect(await call("check", text)).toContain(refusal);
  });

  const matching = (count, pattern) =>
    markdown(
      PUSH,
      ...numbers(count).map((n) => fence("rule", `id: r${n}\ncondition: |\n  "".matches(r"${pattern(n)}")\n${TASK}`)),
    );

  test.each([
    ["long counts", (n) => `${n}${long(3900)}b{10}`],
    ["nested counts", (n) => `${n}${long(3900)}(b{9}){9}`],
    ["wide ranges", (n) => `${n}${long(3900)}(?i)[B-\u{1e942}]`],
  ])("is refused for the work of all its patterns with %s", async (_kind, pattern) => {
    const refusals = (await call("check", matching(20, pattern))).split("\n");
    expect(refusals).toEqual(Array(18).fill(expect.stringContaining("too much work to compile")));
  });

  test("is refused for the work of its params' patterns", async () => {
    const params = many(200, (n) => `p${n}: { type: string, pattern: "${n}${long(3900)}b{10}" }`);
    expect(await call("check", withHead(`params: { ${params} }`))).toContain("too much work to compile");
  });

  test("may have a thousand ordinary patterns, and pays once for one that it repeats", async () => {
    expect(
      await call(
        "check",
        matching(1000, (n) => `^release/app-${n}/v[0-9]+[.][0-9]+$`),
      ),
    ).toBe("");
    const refusals = (
      await call(
        "check",
        matching(200, () => `(${long(1000)}){1000}`),
      )
    ).split("\n");
    expect(refusals).toEqual(Array(200).fill(expect.stringContaining("too big")));
  });

  test("with a mistake at each of very many keys gets 200 errors", async () => {
    const outcomes = many(45_000, (index) => `k${index}: 1`);
    const text = withRule(TASK) + fence("test", `expect: { rules: { ${outcomes} } }`);
    expect((await call("check", text)).split("\n")).toHaveLength(200);
  });
});

test.each([
  ["timeout: 25h", "to 1d"],
  ["retry: { attempts: 101 }", "at most 100"],
])("an action with %j is refused", async (line, refusal) => {
  expect(await call("checkAction", markdown(`function: a.js\n${line}`))).toContain(refusal);
});

describe("a run", () => {
  const EACH = "for_each: event.changed_files";
  const WORK = "more work than is allowed";
  const files = (count) => ({ changed_files: numbers(count) });
  const loops = "event.changed_files.map(a, event.changed_files.map(b, event.changed_files.map(c, c)))";
  const doubled = `cel.bind(x, "a", ${"cel.bind(x, x + x + x + x, ".repeat(25)}x${")".repeat(26)}`;
  const steps = `steps: ${listOf(100, "{ action: issue.create, with: { title: T } }")}`;
  const sources = `context_sources: [${many(50, (index) => `{ name: c${index}, type: static, value: 1 }`)}]`;
  const search = `condition: event.branch.contains("b")\n${TASK}`;

  test.each([
    ["items", withRule(`${EACH}\n${TASK}`), files(500_000), "may have 10000"],
    ["key", withRule("task: { title: T, key: event.branch }"), { branch: long(5 * MIB) }, "may have 500"],
    ["loops", withCondition(`size(${loops}) > 0`), files(10_000), WORK],
    ["doubled text", withCondition(`${doubled} == ""`), {}, WORK],
    ["search", withCondition('event.branch.matches("(a|b){500}c")'), { branch: long(20 * MIB) }, WORK],
    [
      "output",
      withRule(`${EACH}\ntask: { title: T, body: "{{ event.branch }}" }`),
      { ...files(10_000), branch: long() },
      WORK,
    ],
    ["sources of items", withRule(`${EACH}\n${sources}\n${TASK}`), files(10_000), WORK],
    ["steps of all items", withRule(`${EACH}\n${steps}`), files(10_000), "more than 100000 items and steps"],
    ["items of all rules", rules(50, `${EACH}\n${TASK}`), files(10_000), "more than 100000 items and steps"],
    ["work of all rules", rules(500, search), { branch: long(20 * MIB) }, "more work than a run is allowed"],
  ])("fails each rule for its %s", async (_limit, text, attributes, refusal) => {
    const reasons = new Set((await call("plan", text, attributes)).split("\n"));
    expect([...reasons]).toEqual([expect.stringContaining(refusal)]);
  });

  test("goes on with its other rules when one takes too much work", async () => {
    const text = withCondition(`size(${loops}) > 0`) + fence("rule", `id: other\n${EACH}\n${TASK}`);
    expect((await call("plan", text, files(10_000))).split("\n")).toEqual([expect.stringContaining(WORK), "matched"]);
  });

  test("fails a rule that reads a deep value", async () => {
    const text = rules(
      1,
      `for_each: context.a\n${TASK}`,
      `${PUSH}\ncontext_sources: { name: a, type: static, value: [] }`,
    );
    expect(await call("plan", text, {}, `{"a": ${nested(100_000)}}`)).toContain("nested more than 100 levels");
  });

  test("fails a rule whose rotation has had millions of turns", async () => {
    const head = `trigger: [{ type: event, event_type: gitea.push }, { type: cron, cron: "* * * * *" }]
context_sources: { name: a, ${ROTATION}, every: occurrence, members: ana }`;
    const text = rules(1, `condition: context.a.current != ""\n${TASK}`, head);
    expect(await call("plan", text)).toContain("more than 200000 turns");
  });

  test("is started when the router's work is spent", async () => {
    const text = withCondition(`size(${loops}) < 0`);
    expect([await call("route", text, files(10)), await call("route", text, files(10_000))]).toEqual([
      "no run",
      "a run",
    ]);
  });
});

describe("a delivery", () => {
  const typeFile = (lines) =>
    markdown("type: a\npublisher: acme\nattributes: { value: dyn }", fence("mapping", `source: script\n${lines}`));
  const value = (source) => `attributes:\n  value: ${source}`;
  const repeating = JSON.stringify({ items: numbers(1000), text: long(5 * MIB) });

  test.each([
    ["items", `for_each: payload\n${value("item")}`, listOf(1_000_000, 1), "over 200000 items"],
    ["text", `for_each: payload.items\n${value("payload.text")}`, repeating, "more than 64 MiB"],
    ["nesting", value("payload"), nested(90), "nested more than 32 levels"],
    ["nesting beyond the stack", value("payload"), nested(1_000_000), "nested more than"],
    ["brackets", value("payload"), "[".repeat(25 * MIB), "more than 2 million opening brackets"],
    ["objects", value("payload"), listOf(8_000_000, "{}"), "more than 2 million opening brackets"],
    ["work", value('payload.items.exists(a, payload.text.contains("b"))'), repeating, "more work than is allowed"],
  ])("is refused for its %s", async (_limit, mapping, body, refusal) => {
    expect(await call("map", typeFile(mapping), body)).toContain(refusal);
  });

  const variables = { WEBHOOK_SECRET_GITEA: "a-secret-of-hooks" };
  const { path, headers, body } = signDelivery(recorded("repo-created"), variables);
  const send = async (url, text) => (await fetch(url + path, { method: "POST", headers, body: text })).status;

  /** Gives the status, or the error when the receiver has hung up before it could be read. */
  function sendEndless(url) {
    return new Promise((resolve) => {
      const sending = request(url + path, { method: "POST", headers, agent: false }, ({ statusCode }) => {
        resolve(statusCode);
        sending.destroy();
      });
      pipeline(Readable.from(endless()), sending, (error) => resolve(error?.code));
    });
  }

  test("gets in during a flood of unsigned bodies, small ones and endless ones", async () => {
    const url = await call("receive", variables);
    const small = numbers(20).map(async () => {
      for (const _ of numbers(20)) expect(await send(url, "{}")).toBe(401);
    });
    const huge = Promise.all(numbers(60).map(() => sendEndless(url)));
    for (const _ of numbers(10)) expect(await send(url, body)).toBe(202);
    for (const answer of await huge) expect([413, 503, "EPIPE", "ECONNRESET"]).toContain(answer);
    await Promise.all(small);
    // The same process answers, and its memory has stayed under the cap.
    expect([await call("check", withRule(TASK)), await send(url, body)]).toEqual(["", 202]);
  });
});

describe("a manual run", () => {
  const definition = rules(1, TASK, "trigger: { type: manual }\nparams: { a: { type: array } }");

  test.each([
    ["size", [long(20 * MIB)], "larger than 1 MiB"],
    ["nesting", nested(500_000), "nested more than 32 levels"],
  ])("is refused for the %s of its params", async (_limit, a, refusal) => {
    expect(await call("params", definition, { a })).toContain(refusal);
  });

  test("is refused for a batch that is too large, or too long", async () => {
    expect(await call("batch", hugeFile())).toContain("larger than 16 MiB");
    const path = join(folderWith({ batch: "{}\n".repeat(5 * MIB) }), "batch");
    expect(await call("batch", path)).toContain("takes 1 to 10000");
  });
});

test("an action's deep output is refused", async () => {
  expect(await call("output", `{"a": ${nested(500_000)}}`)).toContain("nested more than 64 levels");
});

describe("context", () => {
  const read = (variables, ...args) => call("read", variables, folderWith({}), ...args);
  const inApp = { tracker: "github", repo: "acme/app" };
  const issues = { type: "issues", ...inApp, state: "open", labels: [], author: null, assignee: null };

  async function serve(answer) {
    const server = createServer(answer);
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    return `http://127.0.0.1:${server.address().port}`;
  }

  function unpacksWithoutEnd(_request, response) {
    response.setHeader("content-encoding", "gzip");
    pipeline(Readable.from(endless("[")), createGzip(), response, () => {});
  }

  const gitea = (GITEA_URL, more = {}) => ({ GITEA_URL, GITEA_TOKEN: "a-token", ...more });

  test.each([
    ["nesting", nested(500_000), "nested more than 64 deep"],
    ["values", listOf(2_500_000, 1), "more than 1000000 values"],
  ])("is refused for the %s of its JSON", async (_limit, text, refusal) => {
    expect(await call("parseData", text, "json")).toContain(refusal);
  });

  test("is refused for the parts of its YAML", async () => {
    expect(await call("parseData", "[".repeat(MIB), "yaml")).toContain("more than 200000 keys");
  });

  test("is refused when a reply unpacks without end", async () => {
    const url = await serve(unpacksWithoutEnd);
    const source = { type: "http", url, timeout: 60_000 };
    expect(await read({ HTTP_ALLOWED_HOSTS: "127.0.0.1" }, "fetchContext", source)).toContain("more than 5 MiB");
    expect(await read(gitea(url), "fetchContext", { ...issues, tracker: "gitea" })).toContain("over 64 MiB");
  });

  test.each([
    { ...issues, tracker: "gitea" },
    { type: "repo-file", tracker: "gitea", repo: "acme/app", path: "a", ref: null },
  ])("of the type $type is refused when the forge stalls", async (source) => {
    const variables = gitea(await serve(() => {}), { TRACKER_TIMEOUT_SECONDS: "0.02" });
    expect(await read(variables, "fetchContext", source)).toMatch(/did not answer in time|Time ran out/);
  });

  test.each([
    ["commits", "1000 commits", 0],
    ["folders", "1000 listings", 0],
    ["files", "100000 files", 10_000],
  ])("is refused for a push of endless %s", async (endless, limit, filesInFolder) => {
    let count = 0;
    const entry = (type) => ({ path: `${count++}`, sha: `${count}`, mode: "", type });
    const repository = { id: 1, full_name: "a/b", owner: { login: "a" }, private: false, default_branch: "main" };
    const url = await serve(({ url }, response) => {
      const tree = [entry("tree"), ...numbers(filesInFolder).map(() => entry("blob"))];
      const listing = url.includes("recursive") ? { tree: [], total_count: 1 } : { tree, total_count: tree.length };
      const commits = numbers(50).map(() => entry("commit"));
      response.setHeader("content-type", "application/json");
      response.end(JSON.stringify(url.includes("/commits?") ? commits : { ...repository, ...commits[0], ...listing }));
    });
    const push = event({ before: "0".repeat(40), after: "b".repeat(40), on_default_branch: endless !== "commits" });
    expect(await read(gitea(url), "completeList", push, "changed_files")).toContain(limit);
  });

  test("is refused for endless issues", async () => {
    let count = 0;
    const url = await serve((_request, response) => {
      response.setHeader("content-type", "application/json");
      response.end(JSON.stringify(numbers(5000).map(() => ({ number: ++count, state: "open" }))));
    });
    expect(await read(gitea(url), "fetchContext", { ...issues, tracker: "gitea" })).toContain("More than 50000 issues");
  });

  test("is refused for a large file, and for too many repositories", async () => {
    const github = await startFakeGitHub();
    onTestFinished(() => github.close());
    github.addRepo("acme/app");
    github.commit("acme/app", { large: long(2 * MIB) });
    for (const index of numbers(10_200)) github.addRepo(`acme/r${index}`);
    const variables = { ...github.settings, ISSUE_SINK: "github" };
    const refusalOf = (source) => read(variables, "fetchContext", source);
    expect(await refusalOf({ type: "repo-file", ...inApp, path: "large", ref: null })).toContain("at most 1048576");
    expect(await refusalOf({ type: "repos", tracker: "github", org: "acme" })).toContain("more than 10000 repos");
  });
});

test("the limits that can be set have their stated defaults", () => {
  expect(loadSettings({}, "/nowhere")).toMatchObject({
    ...{ WORKER_CONCURRENCY: 16, TRACKER_TIMEOUT_SECONDS: 20, LLM_TIMEOUT_SECONDS: 120 },
    ...{ LLM_TOKENS_PER_SENDER_DAY: 100_000, ACTIVITY_DEFINITION_POLL_SECONDS: 60 },
  });
  const { definition } = parse(withSource("type: http, url: https://example.com"));
  expect(definition.context_sources).toMatchObject([{ timeout: 10_000 }]);
});

test.each([
  ["TRACKER_TIMEOUT_SECONDS", 86_400, 86_401],
  ["TRACKER_SETTLE_SECONDS", 86_400, 86_401],
  ["LLM_TIMEOUT_SECONDS", 86_400, 86_401],
  ["ACTIVITY_DEFINITION_POLL_SECONDS", 86_400, 86_401],
  ["LLM_TOKENS_PER_CALL", 4000, 3999],
])("%s may be %i, and not %i", (name, last, past) => {
  const load = (value) => loadSettings({ [name]: String(value) }, "/nowhere")[name];
  expect(load(last)).toBe(last);
  expect(() => load(past)).toThrow(name);
});

test.each([
  ["gitea", 253, 200_000],
  ["github", 256, 65_502],
  ["rest", 255, 65_536],
])("%s gets a title of %i characters, and a body of %i with room for the marker", (ISSUE_SINK, title, body) => {
  const url = "http://127.0.0.1";
  const addresses = { GITEA_URL: url, GITHUB_API_URL: url, ISSUE_CORE_URL: url };
  const sink = sinkFor({ ISSUE_SINK, ...addresses, GITEA_TOKEN: "a-token", GITHUB_TOKEN: "a-token" });
  const warnings = [];
  const lengths = [fit(sink, "title", long(), warnings).length, fit(sink, "body", long(), warnings).length];
  expect([...lengths, warnings.length]).toEqual([title, body - 400, 2]);
});
