import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { isAmong, reachesOwner } from "../../../src/language/policy/globs.ts";
import { governanceOf } from "../../../src/language/policy/policy.ts";
import { rehearse } from "../../../src/language/testing/rehearse.ts";
import { runTest } from "../../../src/language/testing/run-test.ts";
import { policyOf, readWorkspace } from "../../../src/language/workspace.ts";
import { fence, folderWith, markdown, settingsAt } from "../../support/definitions.ts";
import { caused, event } from "../../support/planning.ts";

const TRIGGER = "trigger: { type: event, event_type: gitea.push }";
const RULE = "id: r\ntask: { title: T }";

const read = (text: string | Uint8Array, name = "policy.yaml") =>
  policyOf(settingsAt(folderWith({ [name]: text }), "team"), []);

/** A project with one definition, in the source ./team. */
function project({ entry = "", head = "", rule = RULE, more = "", files = {} }, paths: string[] = []) {
  const root = folderWith({
    "team/d.md": markdown(`${TRIGGER}\n${head}`, fence("rule", rule), more),
    ...(entry && { "policy.yaml": `sources: { team: { ${entry} } }` }),
    ...files,
  });
  const workspace = readWorkspace(settingsAt(root, "team"), paths);
  const definition = workspace.catalogue.definitions.get("d");
  const problems = workspace.problems.map(({ line, severity, message }) => `${line} ${severity}: ${message}`);
  const play = (attributes = {}, fetchContext: any = null) => {
    const cause = caused(event(attributes, { type: "gitea.push" }));
    return rehearse(definition, cause, workspace.catalogue, { fetchContext, completeList: null });
  };
  return { ...workspace, definition, problems, play };
}

describe("globs", () => {
  test("reach the owners of names that nest", () => {
    const owners = ["a", "a/b", "a/b/c", "a/x", "z/b"];
    const reached = (...globs) => owners.filter((owner) => reachesOwner(owner, globs));
    expect(reached("a/b/*")).toEqual(["a", "a/b", "a/b/c"]);
    expect(reached("a/*", "!a/b/*")).toEqual(["a", "a/x"]);
  });

  test("agree with a regular expression", () => {
    const textOf = (units: string) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });
    fc.assert(
      fc.property(textOf("abA."), textOf("aB.**"), (name, glob) => {
        const pattern = new RegExp(`^${glob.replaceAll(".", "\\.").replaceAll("*", ".*")}$`, "i");
        expect(isAmong(name, [glob])).toBe(pattern.test(name));
      }),
      { seed: 1, numRuns: 2000 },
    );
  });

  test("leave out what follows a !, wherever it stands", () => {
    const globs = ["!acme/secret*", "*/*", "!other/*"];
    expect(["acme/.github", "Acme/Secrets", "other/a"].map((name) => isAmong(name, globs))).toEqual([
      true,
      false,
      false,
    ]);
    expect(["acme", "Other"].map((owner) => reachesOwner(owner, globs))).toEqual([true, false]);
  });
});

describe("the file", () => {
  const clean = 'sources:\n  ./team:\n    write: ["acme/*"]\n    approval: always\n    max_tasks_per_run: 500\n';

  test.each([
    ["a BOM and CRLF", `\ufeff${clean.replaceAll("\n", "\r\n")}`],
    ["UTF-16", Buffer.from(`\ufeff${clean}`, "utf16le")],
    [
      "other spellings",
      '---\nsources:\n\n  team/:\n    write: acme/*\n    approval: Always\n    max_tasks_per_run: "500"',
    ],
  ])("reads the same with %s", (_name, text) => {
    expect(read(text)).toEqual({ ...read(clean), problems: [] });
    expect(read(text).policy.sources["./team"]).toMatchObject({
      write: ["acme/*"],
      actions: ["issue.*", "pull_request.request_review"],
    });
  });

  test.each([
    ["# soon\n", 1, "this file is empty"],
    ["sources:\n", 1, '"sources" is required'],
    ["sources:\n  team:\n  write: [a/b]", 2, "indent its keys"],
    ["sources:\n  team:\n    writ: [a/b]", 3, 'did you mean "write"?'],
    ["sources:\n  team:\n    write:\n", 3, "nothing follows this key"],
    ["sources:\n  team:\n    write: [acme]", 3, "write owner/name"],
    ['sources:\n  team:\n    read: ["!a/b"]', 3, "only leaves out"],
    ["sources:\n  team:\n    read:\n      - a/*\n      - !a/b", 5, "quotes"],
    ["sources:\n  team: {}\n  ./team: {}", 3, "has an entry already"],
    ["sources:\n  teams/a: {}", 2, 'unknown source of definitions "teams/a"'],
    ["sources:\n  team: {}\n  activity-definition: {}", 3, "unknown source of definitions"],
  ])("allows nothing after %j", (text, line, message) => {
    const { policy, problems } = read(text);
    expect(problems[0]).toMatchObject({ line, severity: "error", message: expect.stringContaining(message) });
    expect(policy).toEqual({ sources: {}, fault: expect.stringContaining(`line ${line}`) });
  });

  test("is not taken for absent when it is misnamed or a link to nothing", () => {
    expect(read(clean, "policy.yml").policy.fault).toContain("rename this file");
    const root = folderWith({});
    expect(policyOf(settingsAt(root), []).policy).toBeUndefined();
    symlinkSync(join(root, "unmounted"), join(root, "policy.yaml"));
    expect(policyOf(settingsAt(root), []).policy.fault).toContain("no such file");
  });

  test("only warns of names that can leave nothing unbound", () => {
    const { policy, problems } = read("sources:\n  team: { actions: [notfy] }\n  ./retired: {}");
    expect(problems.map(({ line, severity }) => `${line} ${severity}`)).toEqual(["2 warning", "3 warning"]);
    expect(policy.fault).toBeNull();
  });

  test("has a valid example in the docs", () => {
    const page = readFileSync("docs/reference/policy.md", "utf8");
    const root = folderWith({ "policy.yaml": /```yaml\n(.*?)```/s.exec(page)[1] });
    expect(policyOf(settingsAt(root, "teams/payments"), []).problems).toEqual([]);
  });
});

describe("check", () => {
  const notify =
    "id: r\nsteps:\n  - { action: issue.create, with: { title: T } }\n  - { action: notify, with: { text: T } }";

  test.each([
    [{ head: "governance:\n  approval: none" }, /^4 error: .*"approval" to at least instructions/],
    [{ head: "governance:\n  max_tasks_per_hour: 201" }, /^4 error: .*at most 200 for .\/team/],
    [{ rule: notify }, /^9 error: .*use notify/],
    [{ entry: "write: [a/*]", rule: "id: r\ntask:\n  title: T\n  repo: b/c" }, /^9 error: .*write to b\/c/],
    [
      { head: "governance: { repos: [a/*] }", rule: "id: r\ntask: { title: T, repo: b/c }" },
      /^7 error: .*governance.repos/,
    ],
    [
      { entry: "read: [a/*]", head: "context_sources: [{ name: c, type: repos, org: b }]" },
      /^3 error: .*any repository of b/,
    ],
    [{ entry: "read: []", head: "context_sources: [{ name: c, type: issues, repo: b/c }]" }, /^3 error: .*read b\/c/],
    [
      {
        rule: "id: r\nsteps: [{ action: definition.run, with: { id: own } }]",
        entry: "actions: ['*']",
        files: { "activity-definitions/own.md": markdown(TRIGGER, fence("rule", RULE)) },
      },
      /^5 error: .*run own, which has the rights of .\/activity-definitions/,
    ],
  ])("finds what %j would have refused", (given, problem) => {
    expect(project(given).problems).toEqual([expect.stringMatching(problem)]);
  });

  test("lets an entry give more, and narrows the defaults in silence", () => {
    const entry = "actions: [issue.*, notify], approval: always, max_tasks_per_run: 5, max_tasks_per_hour: 900";
    const { problems, definition, catalogue } = project({
      entry,
      rule: notify,
      head: "governance: { max_tasks_per_hour: 300 }",
    });
    expect(problems).toEqual([]);
    const effective = { approval: "always", max_tasks_per_run: 5, max_tasks_per_hour: 300 };
    expect(governanceOf(definition, catalogue.policy)).toMatchObject(effective);
  });

  test("holds a named file to its source, and one in no source to the operator's own rights", () => {
    const files = { "drafts/e.md": markdown(TRIGGER, fence("rule", notify)) };
    expect(project({ rule: notify }, ["team/d.md"]).problems).toHaveLength(1);
    expect(project({ files, entry: "read: []" }, ["drafts/e.md", "policy.yaml"]).problems).toEqual([]);
  });
});

describe("a rehearsal", () => {
  test("shows a refused step instead of its task, and fails a test that does not expect it", async () => {
    const tests = ["tasks: []", "refusals: [{ rule: r }]"].map((expectation) =>
      fence("test", `event: { repo_full_name: acme/app }\nexpect: { ${expectation} }`),
    );
    const { play, files, definition, catalogue } = project({ entry: "write: [other/*]", more: tests.join("") });
    expect(await play()).toMatchObject({ tasks: [], refusals: [{ rule: "r", step: "task", unless_private: null }] });
    expect(await play({ repo_full_name: "Other/App" })).toMatchObject({ tasks: [{ title: "T" }], refusals: [] });
    const results = await Promise.all(files[0].tests.map((one) => runTest(one, definition, "d.md", catalogue)));
    expect(results.map(({ passed }) => passed)).toEqual([false, true]);
  });

  test("says why an event from a repository that may not be read fires nothing", async () => {
    const { rules } = await project({ entry: "read: [other/*]" }).play();
    expect(rules).toMatchObject([{ outcome: "not_matched", reason: expect.stringContaining("read acme/app") }]);
  });
});

test.each([
  [true, []],
  [false, [{ unless_private: "acme/app" }]],
])("a secret-scanning alert goes into its own repository only if that is private: %s", async (isPrivate, refusals) => {
  const trigger = "trigger: { type: event, event_type: github.secret_scanning_alert.opened }";
  const { definition, catalogue } = project({ files: { "team/d.md": markdown(trigger, fence("rule", RULE)) } });
  const attributes = { private: true, repo_is_public: !isPrivate };
  const cause = caused(event(attributes, { type: "github.secret_scanning_alert.opened", publisher: "github/webhook" }));
  const inputs = { fetchContext: null, completeList: null };
  expect(await rehearse(definition, cause, catalogue, inputs)).toMatchObject({ steps: [{}], refusals });
});

describe("a list of repositories", () => {
  const all = ["a/open", "a/secret", "a/vault"].map((full_name) => ({
    full_name,
    description: `about ${full_name}`,
    private: full_name !== "a/open",
  }));
  const head = "context_sources: [{ name: all, type: repos, org: a }]";
  const play = (rule: string, entry = "") => project({ head, entry, rule: `id: r\n${rule}` }).play({}, async () => all);
  const each = (list: string, task: string) => `for_each: '${list}'\ntask: { ${task} }`;
  const own = 'repo: "{{ item.full_name }}"';

  test.each([
    [each("context.all", `${own}, title: "{{ item.description }}"`), false],
    [each('context.all.map(r, {"full_name": r.full_name})', `${own}, title: T`), false],
    [each("context.all.filter(r, !r.private)", 'repo: a/open, title: "{{ item.description }}"'), false],
    [each("context.all", 'repo: a/open, title: "{{ item.description }}"'), true],
    [each("context.all", `${own}, title: "{{ context.all[1].description }}"`), true],
    [each("context.all", `${own}, title: "{{ size(context.all) }}"`), true],
    [
      each(
        "context.all.map(r, [r.full_name, context.all[2].description])",
        'repo: "{{ item[0] }}", title: "{{ item[1] }}"',
      ),
      true,
    ],
    [
      `steps:
  - { id: first, action: issue.create, with: { repo: a/secret, title: "{{ context.all[1].description }}" } }
  - { action: issue.create, with: { repo: a/open, title: "{{ steps.first.error }}" } }`,
      true,
    ],
  ])("in %j keeps a step out of the public one: %s", async (rule, refused) => {
    const { refusals, rules } = await play(rule);
    expect(rules).toMatchObject([{ outcome: "matched" }]);
    expect(refusals.some(({ unless_private }) => unless_private === "a/open")).toBe(refused);
  });

  test("holds only those that may be read", async () => {
    const { tasks } = await play(each("context.all", `${own}, title: T`), "read: ['*', '!a/secret']");
    expect(tasks.map(({ repo }) => repo)).toEqual(["a/open", "a/vault"]);
  });
});
