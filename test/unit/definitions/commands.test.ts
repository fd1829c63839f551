import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { Command } from "commander";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { declareAuthoringCommands } from "../../../src/cli/commands/authoring.ts";
import { fence, folderWith, markdown } from "../../support/definitions.ts";

const home = process.cwd();
const delivery = (name) => resolve(home, `test/fixtures/gitea/${name}.json`);
const on = (type, more = "") => `trigger: { type: event, event_type: ${type} }${more && `\n${more}`}`;

function enter(files = {}) {
  process.chdir(folderWith(files));
  onTestFinished(() => process.chdir(home));
}

async function run(...args) {
  const spies = [vi.spyOn(console, "log"), vi.spyOn(console, "error")].map((spy) => spy.mockImplementation(() => {}));
  const program = new Command().exitOverride();
  declareAuthoringCommands(program);
  try {
    await program.parseAsync(args, { from: "user" });
    const [out, err] = spies.map((spy) => spy.mock.calls.join("\n"));
    return { status: process.exitCode ?? 0, out, err, json: args.includes("--json") && JSON.parse(out) };
  } finally {
    process.exitCode = undefined;
    vi.restoreAllMocks();
  }
}

describe("init", () => {
  it("makes a project that works", async () => {
    enter();
    expect((await run("check")).out).toContain("activity-core init");
    await run("init");
    expect(await run("check")).toMatchObject({ status: 0, out: "Checked 1 file: no problems." });
    expect(await run("test")).toMatchObject({ status: 0, out: expect.stringContaining("2 tests passed.") });
    expect(readFileSync(".gitignore", "utf8").split("\n")).toEqual(
      expect.arrayContaining([".env", ".activity-core", "*.dump"]),
    );
  });

  it("overwrites nothing, and says what an old .gitignore lacks", async () => {
    enter({ ".gitignore": "/.env\n", "activity-definitions/onboarding.md": "mine" });
    expect((await run("init")).out).toContain("secrets are kept there: .activity-core\n");
    expect(readFileSync("activity-definitions/onboarding.md", "utf8")).toBe("mine");
    expect(readFileSync(".gitignore", "utf8")).toBe("/.env\n");
  });
});

describe("new", () => {
  it.each(["issue.opened", "push"])("suggests the whole name of the event type %s", async (type) => {
    enter();
    await expect(run("new", "a", "--event", type)).rejects.toThrow(`did you mean "forge.${type}"?`);
  });

  it("writes drafts that pass their tests", async () => {
    enter();
    const types = ["github.issue.opened", "alertmanager.alert.firing"];
    const options = [
      [],
      ["--cron", "*/5 9 * * MON"],
      ["--every", "12h"],
      ["--manual"],
      ...types.map((type) => ["--event", type]),
    ];
    for (const [index, given] of options.entries()) await run("new", `00${index}`, ...given);
    const { status, json } = await run("test", "--json");
    expect(json).toMatchObject({
      problems: [],
      tests: options.map((_, index) => ({ definition: `00${index}`, passed: true })),
    });
    expect(status).toBe(0);
    expect((await run("simulate", delivery("push-one-commit"), "--json")).json.tasks).toEqual([]);
  });

  it("refuses what would not work, and writes nothing", async () => {
    enter({ "activity-definitions/old.md": markdown("id: taken") });
    await expect(run("new", "../a")).rejects.toMatchObject({ kind: "invalid" });
    await expect(run("new", "taken")).rejects.toThrow("old.md has the id");
    await expect(run("new", "old")).rejects.toThrow("exists already");
    await expect(run("new", "a", "--event", "gitea.psuh")).rejects.toThrow('did you mean "gitea.push"');
    await expect(run("new", "a", "--cron", "daily at 9")).rejects.toThrow("cron");
    expect(existsSync("activity-definitions/a.md")).toBe(false);
  });
});

describe("check", () => {
  const wrong = markdown(
    on("gitea.push"),
    fence("rule", 'id: a\ncondition: event.brnach == "main"\ntask: { title: a }'),
  );

  it("shows the line, in text and as JSON", async () => {
    enter({ "activity-definitions/a.md": wrong });
    const { status, out } = await run("check");
    expect(status).toBe(1);
    expect(out).toMatch(/^activity-definitions\/a\.md:6:18: error: .*branch/);
    expect(out).toContain('  > 6 | condition: event.brnach == "main"\n      |                  ^');
    expect((await run("check", "--json")).json).toEqual({
      problems: [
        { file: "activity-definitions/a.md", line: 6, column: 18, severity: "error", message: expect.any(String) },
      ],
    });
  });

  it("keeps a file's text inside its annotation", async () => {
    enter({
      "a,b: 5%.md": markdown(`id: a\n${on("gitea.push")}\n"5%\\nmore": 1`, fence("rule", "id: a\ntask: { title: a }")),
    });
    const { out } = await run("check", "a,b: 5%.md", "--format", "github");
    expect(out).toMatch(/^::error file=a%2Cb%3A 5%25\.md,line=4,col=1::unknown key "5%25%0Amore"/);
  });

  it("passes with a warning", async () => {
    enter({ "a.md": markdown(on("gitea.push"), fence("rule", "id: a\nresolve: { key: k }")) });
    expect(await run("check", "a.md")).toMatchObject({
      status: 0,
      out: expect.stringContaining("0 errors, 1 warning"),
    });
  });
});

describe("test", () => {
  async function results(frontmatter, rule, ...tests) {
    const text = markdown(frontmatter, fence("rule", `id: a\n${rule}`), ...tests.map((test) => fence("test", test)));
    writeFileSync("a.md", text);
    const { json } = await run("test", "a.md", "--json");
    expect(json.problems).toEqual([]);
    return json.tests;
  }

  it("shows what differs", async () => {
    enter();
    const [title, length] = await results(
      on("gitea.push", "status: draft"),
      'condition: event.branch == "main"\ntask: { title: "On {{ event.branch }}" }',
      "event: { repo_full_name: a/b, branch: main }\nexpect: { tasks: [{ title: On dev }] }",
      "event: { branch: dev }\nexpect: { tasks: [{}] }",
    );
    expect(title.differences).toEqual([{ path: "tasks[0].title", expected: "On dev", actual: "On main" }]);
    expect(length.differences).toEqual([{ path: "tasks", expected: [{}], actual: [] }]);
    const { status, out } = await run("test", "a.md");
    expect(status).toBe(1);
    expect(out).toMatch(/- On dev\n +\+ On main/);
    expect(out).toMatch(/rule a did not match: .*"dev"/);
  });

  it("fails on an error of a rule, unless it is expected", async () => {
    enter();
    const tests = await results(
      on("gitea.push", "context_sources: { name: file, type: repo-file, path: a }"),
      "condition: context.file.exists\ntask: { title: a }",
      "event: { repo_full_name: a/b }\nexpect: { tasks: [] }",
      "event: { repo_full_name: a/b }\nexpect: { rules: { a: rule_eval_error } }",
      "event: { repo_full_name: a/b }\nexpect: { rules: [{ outcome: rule_eval_error }] }",
      "event: { repo_full_name: a/b }\ncontext: { file: { exists: true } }\nexpect: { rules: { a: matched } }",
    );
    expect(tests.map(({ passed }) => passed)).toEqual([false, true, true, true]);
    expect(tests[0].errors[0]).toContain('under "context"');
  });

  it("takes a delivery, and says when it does not fit", async () => {
    enter();
    const tests = await results(
      on("gitea.repo.created"),
      "task: { title: a }",
      ...["repo-created", "push-one-commit", "test-button", "gone"].map(
        (name) => `delivery: ${delivery(name)}\nexpect: { tasks: [{}] }`,
      ),
    );
    expect(tests).toMatchObject([
      { passed: true },
      { errors: [expect.stringContaining("gitea.push, which is not a trigger")] },
      { errors: [expect.stringContaining("gives no event")] },
      { errors: [expect.stringContaining("Cannot read")] },
    ]);
  });

  it("takes params with their defaults, and matches steps", async () => {
    enter();
    const tests = await results(
      "trigger: { type: manual }\nparams: { tag: { type: string }, count: { type: integer, default: 2 } }",
      'steps: { action: notify, with: { text: "{{ params.count }} of {{ params.tag }}" } }',
      "params: { tag: 1.10 }\nexpect: { steps: [{ action: notify, with: { text: 2 of 1.10 } }] }",
    );
    expect(tests).toMatchObject([{ errors: [], differences: [] }]);
  });

  it("takes a burst", async () => {
    enter();
    const tests = await results(
      on("gitea.push"),
      'task: { repo: a/b, title: "{{ size(events) }} pushes, last {{ event.branch }}" }',
      'event: [{ branch: a }, { branch: 1.10 }]\nexpect: { tasks: [{ title: "2 pushes, last 1.10" }] }',
    );
    expect(tests).toMatchObject([{ errors: [], differences: [] }]);
  });

  it("keeps the author's mention live and a copied one inert", async () => {
    enter();
    const notes = (mark) => `Thanks @${mark}sam. Run \`npm i @acme/ui\`, mail dev@example.com`;
    const given = `event: { repo_full_name: a/b, release_body: "${notes("")}" }`;
    const tests = await results(
      on("gitea.release.published"),
      'task: { title: a, body: "cc @acme/ops: {{ event.release_body }}" }',
      `${given}\nexpect: { tasks: [{ body: "cc @acme/ops: ${notes("\\u200b")}" }] }`,
      `${given}\nexpect: { tasks: [{ body: "cc @acme/ops: ${notes("")}" }] }`,
      `${given}\nexpect: { tasks: [{ body: "cc @\\u200bacme/ops: ${notes("\\u200b")}" }] }`,
    );
    expect(tests.map(({ passed }) => passed)).toEqual([true, true, false]);
  });
});

describe("simulate", () => {
  it("shows what would wait, what would follow, and what an event would cancel", async () => {
    const rule = `id: escalate
context_sources: [{ name: issue, type: issue }]
wait: { for: 30m, key: event.issue_number, cancel_on: gitea.issue.closed, still: size(context.issue.assignees) == 0 }
task: { title: "Late at {{ now }}" }`;
    const attributes = { repo_full_name: "acme/app", issue_number: 7 };
    const event = (type) => JSON.stringify({ type, timestamp: "2027-01-04T09:00:00Z", attributes });
    enter({
      "activity-definitions/sla.md": markdown(on("gitea.issue.opened"), fence("rule", rule)),
      "opened.json": event("gitea.issue.opened"),
      "closed.json": event("gitea.issue.closed"),
      "taken.json": '{"issue": {"assignees": ["ana"]}}',
    });
    const until = "2027-01-04T09:30:00Z";
    expect((await run("simulate", "opened.json", "--json")).json).toMatchObject({
      tasks: [],
      waits: [{ rule: "escalate", key: "7", until, error: null, tasks: [{ title: expect.stringContaining("09:30") }] }],
    });
    const { out } = await run("simulate", "opened.json", "--context", "taken.json");
    expect(out).toContain(`waits until ${until} under the key "7"\n  then, if still size(`);
    expect(out).toMatch(/issue.create\n.*on the context of now: .* is false/s);
    expect((await run("simulate", "closed.json")).out).toContain('sla / escalate: cancels the wait under the key "7"');
    expect((await run("simulate", "closed.json", "--json")).json.cancels).toMatchObject([{ key: "7" }]);
  });

  const created = (frontmatter, rule) =>
    markdown(on("gitea.repo.created", frontmatter), fence("rule", `id: a\n${rule}`));

  it("gives the event, each rule's outcome and the tasks, past a broken file", async () => {
    enter({
      "activity-definitions/broken.md": "# Notes",
      "activity-definitions/draft.md": created("status: draft", "task: { title: Later }"),
      "activity-definitions/forks.md": created("", "condition: event.fork\ntask: { title: Fork }"),
      "activity-definitions/welcome.md": created("", "task: { title: Welcome }"),
    });
    const { status, json, err } = await run("simulate", delivery("repo-created"), "--json");
    const repo = json.event.attributes.repo_full_name;
    expect(json).toEqual({
      event: expect.objectContaining({ type: "gitea.repo.created" }),
      rules: [
        { definition: "draft", rule: "a", outcome: "not_matched", reason: expect.stringContaining("draft") },
        { definition: "forks", rule: "a", outcome: "not_matched", reason: expect.stringContaining("event.fork") },
        { definition: "welcome", rule: "a", outcome: "matched", reason: null },
      ],
      tasks: [{ definition: "welcome", rule: "a", repo, title: "Welcome", body: "", labels: [], assignees: [] }],
    });
    expect({ status, err }).toMatchObject({ status: 1, err: expect.stringContaining("broken.md:1") });

    const draft = await run("simulate", delivery("repo-created"), "--definition", "activity-definitions/draft.md");
    expect(draft).toMatchObject({ status: 0, out: expect.stringMatching(/draft \/ a: matched\n.*title: Later/s) });
  });

  it("says why a delivery gives no event", async () => {
    enter({ "other.json": "[]", "wrong.json": '{"type": "gitea.push", "attributes": {"brnach": "main"}}' });
    const ping = await run("simulate", delivery("test-button"), "--json");
    expect(ping.json).toEqual({ event: null, rules: [], tasks: [] });
    expect(ping).toMatchObject({ status: 0, err: expect.stringContaining("No event.") });
    expect(await run("simulate", "wrong.json")).toMatchObject({ status: 1, out: expect.stringContaining("branch") });
    await expect(run("simulate", "other.json")).rejects.toThrow("neither");
  });

  it("takes the bare reply of a poll", async () => {
    enter({ "reply.xml": '<rss version="2.0"><channel><item><title>v2</title></item></channel></rss>' });
    const example = resolve(home, "examples/upstream-release.md");
    const { json } = await run("simulate", "reply.xml", "--source", "upstream", "--definition", example, "--json");
    expect(json.tasks).toMatchObject([{ title: "Upgrade nats-server: v2" }]);
  });

  it("takes an envelope, and the values of sources that need the network", async () => {
    enter({
      "activity-definitions/a.md": created(
        "context_sources: { name: team, type: http, url: 'https://teams.example/a' }",
        "task: { title: '{{ context.team.name }}' }",
      ),
      "event.json": '{"type": "gitea.repo.created", "attributes": {"repo_full_name": "a/b"}}',
      "context.json": '{"team": {"name": "Storage"}}',
    });
    expect((await run("simulate", "event.json", "--json")).json.rules).toMatchObject([
      { outcome: "rule_eval_error", reason: expect.stringContaining("--context") },
    ]);
    expect((await run("simulate", "event.json", "--context", "context.json", "--json")).json.tasks).toMatchObject([
      { title: "Storage" },
    ]);
  });

  it("refuses a context with a field that its source does not have", async () => {
    enter({
      "activity-definitions/a.md": markdown(
        "trigger: { type: event, event_type: gitea.push }\ncontext_sources: [{ name: lic, type: repo-file, path: a }]",
        fence("rule", "id: a\ncondition: context.lic.exists\ntask: { title: T }"),
      ),
      "event.json": '{"type": "gitea.push", "attributes": {"repo_full_name": "a/b"}}',
      "context.json": '{"lic": {"exsits": true}}',
    });
    await expect(run("simulate", "event.json", "--context", "context.json")).rejects.toThrow('did you mean "exists"?');
  });
});
