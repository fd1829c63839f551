import { describe, expect, it } from "vitest";
import { builtIn, fence, markdown, parse } from "../../support/definitions.ts";

const PUSH = "trigger: { type: event, event_type: gitea.push }";
const CRON = "trigger: { type: cron, cron: 0 9 * * 1 }";
const MANUAL = "trigger: { type: manual }";
const TASK = "task: { title: Hello, repo: acme/app }";
const rule = (lines = TASK) => fence("rule", `id: a\n${lines}`);

const deploy = (version, status) => ({
  name: "deploy",
  version,
  status,
  description: "",
  input: {
    type: "object",
    properties: { tag: { type: "string", pattern: "^[0-9.]+$" }, replicas: { type: "integer", maximum: 5 } },
    required: ["tag"],
    additionalProperties: false,
  },
  output: { type: "object", properties: { address: { type: "string" } } },
});
const vocabulary = { ...builtIn, actions: [deploy(1, "retired"), deploy(2, "published"), deploy(3, "draft")] };

/** The text has one problem, in the line that ends with `# <`. */
function expectProblem(text, message, severity = "error") {
  const line = text.split("\n").findIndex((content) => content.endsWith("# <")) + 1;
  const { problems, definition } = parse(text, vocabulary);
  expect(problems).toMatchObject([{ file: "sample.md", severity, message: expect.stringMatching(message) }]);
  if (line > 0) expect(problems[0].line).toBe(line);
  expect(definition === null).toBe(severity === "error");
}

function definitionOf(text) {
  const { problems, definition } = parse(text, vocabulary);
  expect(problems).toEqual([]);
  return definition;
}

describe("the stored form", () => {
  it("fills in every default", () => {
    expect(definitionOf(markdown(PUSH, rule("task: { title: Hello }")))).toEqual({
      id: "sample",
      name: "sample",
      owner: null,
      status: "active",
      renamed_from: [],
      source: "./activity-definitions",
      file: "sample.md",
      prose: "",
      timezone: "UTC",
      triggers: [{ type: "event", event_types: ["gitea.push"], debounce: null, throttle: null }],
      governance: {
        approval: "instructions",
        approvers: [],
        approval_expires: 604_800_000,
        repos: null,
        max_tasks_per_run: 50,
        max_tasks_per_hour: 200,
      },
      params: {},
      param_checks: [],
      context_sources: [],
      rules: [
        {
          id: "a",
          line: 4,
          on: null,
          for_each: null,
          context_sources: [],
          condition: null,
          rollback: "none",
          steps: [
            {
              id: "task",
              phase: "main",
              action: "issue.create",
              version: null,
              condition: null,
              with: { title: "Hello" },
              affinity: null,
            },
          ],
        },
      ],
      instructions: [],
    });
  });

  it("reads several triggers, and takes its zone from the calendar", () => {
    const triggers = `trigger:
  - { type: Event, event_type: [gitea.push, GitHub.Push], debounce: { wait: 30s }, throttle: { key: "{{ event.branch }}", limit: 2, per: 1h } }
  - { type: interval, every: 2h, timezone: europe/berlin }
  - type: manual`;
    expect(definitionOf(markdown(triggers, rule()))).toMatchObject({
      timezone: "Europe/Berlin",
      triggers: [
        {
          event_types: ["gitea.push", "github.push"],
          debounce: { key: "{{ event.repo_full_name }}", wait: 30_000, max_wait: 300_000 },
          throttle: { key: "{{ event.branch }}", limit: 2, per: 3_600_000 },
        },
        { type: "interval", every: 7_200_000, missed: "latest" },
        { type: "manual" },
      ],
    });
  });

  it("makes steps of task and resolve", () => {
    const { rules } = definitionOf(
      markdown(
        PUSH,
        rule("task: { title: Hello, key: 7, order: event.commits_count, labels: '{{ event.changed_files }}' }"),
        fence("rule", "id: b\nresolve: { key: 7, order: '{{ event.pushed_at }}' }"),
      ),
    );
    expect(rules.map(({ steps }) => steps[0])).toMatchObject([
      {
        action: "issue.upsert",
        with: { key: "7", order: "{{ event.commits_count }}", labels: ["{{ event.changed_files }}"] },
      },
      { id: "resolve", action: "issue.resolve" },
    ]);
  });

  it("reads steps in all phases", () => {
    const steps = `rollback: Compensate
steps:
  - { id: ship, action: deploy@2, with: { tag: 1.10, replicas: "{{ event.commits_count }}" }, affinity: { key: box } }
  - { action: notify, condition: steps.ship.code == 0, with: { text: "{{ steps.ship.output.address }}" } }
on_failure: { action: notify, with: { text: "{{ steps.ship.error }}" } }`;
    expect(definitionOf(markdown(PUSH, rule(steps))).rules[0]).toMatchObject({
      rollback: "compensate",
      steps: [
        { id: "ship", version: 2, with: { tag: "1.10" }, affinity: { key: "box", mode: "preferred" } },
        { id: "main_2", version: null },
        { id: "on_failure_1", phase: "on_failure" },
      ],
    });
  });

  it("reads params by their own types", () => {
    const params = "params:\n  tag: { type: string, enum: [1.10, 2.0], default: 1.10 }";
    expect(definitionOf(markdown(`${MANUAL}\n${params}`, rule())).params).toEqual({
      tag: { type: "string", enum: ["1.10", "2.0"], default: "1.10" },
    });
  });

  it("gives an instruction the narrowest allowance", () => {
    expect(definitionOf(markdown(PUSH, fence("instruction", "id: read\nprompt: Read it"))).instructions).toMatchObject([
      { target: "new", model: null, allow: { repos: null, labels: [], assignees: [], max_tasks: 3 } },
    ]);
  });
});

describe("mistakes", () => {
  it.each([
    ["name: a", /"trigger" is required/],
    [`${PUSH}\nonwer: me # <`, /unknown key "onwer"; did you mean "owner"/],
    [`${PUSH}\nstatus: inactive # <`, /"status" cannot be "inactive"/],
    [`${PUSH}\ncontext_sources:\n  - { name: a, type: static, value: { zip: 01234, share: 0.50 } } # <`, /"01234"/],
    [`${PUSH}\nid: my chore # <`, /use only A-Z/],
    [`${PUSH}\nrenamed_from: sample # <`, /own id/],
    [`${PUSH}\ntimezone: Europe/Berlim # <`, /Europe\/Berlin/],
    [`${PUSH}\ngovernance:\n  repos: acme # <`, /owner\/name/],
    [`${PUSH}\ngovernance:\n  repos: # <`, /nothing follows/],
    [`${PUSH}\ngovernance:\n  max_tasks_per_run: 0 # <`, /at least 1/],
    [
      "trigger:\n  type: event\n  event_type: gitea.psuh # <",
      /unknown event type "gitea.psuh"; did you mean "gitea.push"/,
    ],
    ["trigger:\n  type: corn # <", /did you mean "cron"/],
    ["trigger:\n  type: cron\n  cron: 0 25 * * * # <", /cron/],
    [
      "trigger:\n  - { type: cron, cron: 0 9 * * 1 }\n  - { type: interval, every: 1h } # <",
      /at most one time trigger/,
    ],
    ["trigger:\n  type: event\n  event_type: gitea.push\n  debounce: { wait: 30 } # <", /not a duration/],
    ["trigger:\n  type: event\n  event_type: gitea.push\n  debounce: { wait: 1h, max_wait: 1m } # <", /shorter/],
    [
      "trigger:\n  type: event\n  event_type: gitea.push\n  debounce: { wait: 1h, key: '{{ event.brnch }}' } # <",
      /branch/,
    ],
    [`${MANUAL}\nparams:\n  n: { type: integer, maximum: 3, default: 4 } # <`, /at most 3/],
    [`${MANUAL}\nparams:\n  n: { type: integer, minLength: 3 } # <`, /type string/],
    [`${MANUAL}\nparams:\n  n: { type: string, pattern: "(" } # <`, /regular expression/],
    [
      `${MANUAL}\nparams:\n  n: { type: string }\nparam_checks:\n  - { condition: params.n > 1, message: a } # <`,
      /string/,
    ],
    [`${CRON}\nparams:\n  n: { type: string } # <`, /nothing can give/],
    [`${PUSH}\ncontext_sources:\n  - { name: on-call, type: static, value: 1 } # <`, /expressions read this name/],
    [
      `${PUSH}\ncontext_sources:\n  - { name: a, type: static, value: 1 }\n  - { name: a, type: static, value: 2 } # <`,
      /already/,
    ],
    [`${PUSH}\ncontext_sources:\n  - { name: a, type: http, url: "file:///notes" } # <`, /https/],
    [`${PUSH}\ncontext_sources:\n  - { name: a, type: repos, org: "{{ event.ownr }}" } # <`, /owner/],
    [`${CRON}\ncontext_sources:\n  - { name: a, type: repo-file, path: x } # <`, /"repo" is required/],
  ])("in the frontmatter %j", (frontmatter, message) => expectProblem(markdown(frontmatter, rule()), message));

  it.each([
    [`condition: event.brnach == "main" # <\n${TASK}`, /did you mean "?(event\.)?branch/i],
    [`condition: event.commits_count == "3" # <\n${TASK}`, /int.*string/],
    [`condition: event.branch # <\n${TASK}`, /bool|true or false/],
    [`condition: event.branch.matches("(") # <\n${TASK}`, /regular expression/],
    [`condition: "{{ event.private }}" # <\n${TASK}`, /leave out the \{\{ \}\}/],
    [`condition: event.branch == “main” # <\n${TASK}`, /curly quotes/],
    [`condition: # <\n${TASK}`, /nothing follows/],
    [`for_each: event.branch # <\n${TASK}`, /list/],
    [
      `on: gitea.issue.closed # <\ncondition: event.issue_number > 1\n${TASK}`,
      /not among the triggers, which are gitea.push/,
    ],
    ["condition: event.private", /needs one of/],
    [`for_each: [3.9, 3.10] # <\n${TASK}`, /reads 3.10 as the number 3.1; write "3.10"/],
    [`${TASK}\nsteps: { action: notify, with: { text: a } } # <`, /either "task" or "steps"/],
    ["task: # <\n  body: a", /"title" is required/],
    ["task:\n  titel: a # <", /did you mean "title"/],
    ["task:\n  title: a\n  on_repeat: comment # <", /needs a "key"/],
    ["task:\n  title: a\n  key: # <", /"key" is required/],
    ["task:\n  title: a\n  key: k\n  carry_over: true # <", /on_repeat: replace/],
    ["task:\n  title: a\n  key: k\n  reopen_within: soon # <", /not a duration/],
    ["task:\n  title: a\n  key: k\n  order: '{{ event.branch }}' # <", /"order" takes/],
    ["task:\n  title: a\n  due: soon # <", /not a due date/],
    ["task:\n  title: a\n  repo: app # <", /owner\/name/],
    ["task:\n  title: a\n  tracker: githab # <", /unknown tracker "githab"/],
    ["task:\n  title: a\n  body: |\n    one\n\n    {{ event.pushr }} # <\n    three", /pusher/],
    ["task:\n  title: '{{ item }}' # <", /for_each/],
    ["steps:\n  - action: issue.creat # <", /did you mean "issue.create"/],
    ["steps:\n  - { action: deploy@1, with: { tag: 1 } } # <", /retired; use deploy@2/],
    ["steps:\n  - { action: deploy@3, with: { tag: 1 } } # <", /a draft/],
    ["steps:\n  - { action: deploy@9 } # <", /no version 9/],
    ["steps:\n  - { action: deploy } # <", /"tag" is required/],
    ["steps:\n  - { action: deploy, with: { tag: v1 } } # <", /must match/],
    ["steps:\n  - { action: deploy, with: { tag: 1, replicas: 6 } } # <", /at most 5/],
    [
      "steps:\n  - { action: deploy, with: { tag: 1, replicas: '{{ event.branch }}' } } # <",
      /takes an int, but this gives a string/,
    ],
    ["steps:\n  - { action: event.publish, with: { type: no.such } } # <", /unknown event type/],
    [
      "steps:\n  - { id: x, action: notify, with: { text: a } }\n  - { id: x, action: notify, with: { text: a } } # <",
      /already/,
    ],
    [
      "steps:\n  - { action: notify, with: { text: '{{ steps.x.code }}' } } # <\n  - { id: x, action: notify, with: { text: a } }",
      /step/,
    ],
    [
      `${TASK}\non_success: { id: x, action: notify, with: { text: a } }\non_failure: { action: notify, with: { text: '{{ steps.x.code }}' } } # <`,
      /x/,
    ],
  ])("in the rule %j", (lines, message) => expectProblem(markdown(PUSH, rule(lines)), message));

  it.each([
    ["event: { brnach: main } # <\nexpect: { tasks: [] }", /did you mean "branch"/],
    ["event: { commits_count: many } # <\nexpect: { tasks: [] }", /must be a number/],
    ["event: {}\nexpect: { task: [] } # <", /did you mean "tasks"/],
    ["event: {}\nexpect: { tasks: [{ titel: a }] } # <", /did you mean "title"/],
    ["event: {}\nexpect: { rules: { other: matched } } # <", /unknown rule "other"/],
    ["event: {}\nexpect: {} # <", /empty/],
    ["event: {}\nexpect:\n  tasks: # <", /nothing follows/],
    ["event: {}", /"expect" is required/],
    ["event: {}\ndelivery: a.json # <\nexpect: { tasks: [] }", /either/],
    ["event_type: github.push # <\nexpect: { tasks: [] }", /not among the triggers/],
    ["context: { a: 1 } # <\nexpect: { tasks: [] }", /unknown context source/],
    ["delivery: notes.txt # <\nexpect: { tasks: [] }", /ends in .json/],
    ["at: someday # <\nexpect: { tasks: [] }", /someday/],
  ])("in the test %j", (lines, message) => expectProblem(markdown(PUSH, rule(), fence("test", lines)), message));

  it("wants a repository where no event brings one", () => {
    expectProblem(markdown(CRON, rule("task: { title: a } # <")), /a scheduled run has no repository/);
    expectProblem(markdown(CRON, fence("instruction", "id: a\nprompt: b")), /allow\.repos/);
    expectProblem(markdown(PUSH, fence("instruction", "id: a\nprompt: b\ntarget: event # <")), /gitea.push has none/);
  });

  it("refuses more than its limits", () => {
    const many = (count, item) => Array.from({ length: count }, (_, index) => item(index)).join(", ");
    expectProblem(markdown(`trigger: [${many(51, () => "{ type: manual }")}]`, rule()), /at most 50/);
    expectProblem(
      markdown(`${MANUAL}\nparams: { ${many(201, (n) => `p${n}: { type: string }`)} }`, rule()),
      /at most 200/,
    );
    const sources = many(51, (n) => `{ name: c${n}, type: static, value: 1 }`);
    expectProblem(markdown(`${MANUAL}\ncontext_sources: [${sources}]`, rule()), /at most 50/);
    expectProblem(markdown(MANUAL, rule(`steps: [${many(101, () => "{ action: notify }")}]`)), /at most 100/);
    expect(parse(markdown(PUSH, rule(`task: { title: "${"{{ x }}".repeat(300)}" }`))).problems).toHaveLength(200);
    expect(parse(markdown(PUSH + "\nunknown: 1".repeat(300), rule())).problems).toHaveLength(200);
  });

  it("wants a rule", () => expectProblem(markdown(PUSH), /at least one/));

  it("names both places of a duplicate id", () => {
    expectProblem(
      markdown(PUSH, rule(), fence("instruction", "id: a # <\nprompt: b")),
      /duplicate id "a".*sample.md:5/,
    );
  });

  it("wants an id when the file's name cannot be one", () => {
    expect(parse(markdown(PUSH, rule()), builtIn, "My chore.md").problems[0].message).toContain('add "id:"');
  });

  it("warns of what is allowed but is likely wrong", () => {
    expectProblem(markdown(PUSH, rule("resolve: { key: k }")), /no task of this definition has a "key"/, "warning");
    expectProblem(markdown("trigger:\n  type: cron\n  cron: 0 9 13 * 5 # <", rule()), /Friday the 13th/, "warning");
  });

  it("checks the keys of a rule although the frontmatter cannot be read", () => {
    const { problems } = parse(markdown("name: a: b", rule("condition: context.a\ntask: { titel: a }")));
    expect(problems.map(({ line }) => line)).toEqual([2, 7]);
  });

  it("points at the column", () => {
    const [{ line, column }] = parse(markdown(PUSH, rule('task:\n  title: "On {{ evnt.branch }}"'))).problems;
    expect({ line, column }).toEqual({ line: 7, column: 17 });
  });

  it("finds them all in one pass, and none that only follows from another", () => {
    const text = markdown(
      `${PUSH}\nstatus: live # <\ncontext_sources:\n  - { name: team, type: statik, value: 1 } # <`,
      rule(
        "rollback: maybe # <\ncondition: context.team.size > event.brnach # <\ntask:\n  title: [a] # <\n  body: '{{ nope }}' # <",
      ),
      fence("rule", "id: b\ntask:\n  title: a: b # <"),
      fence("test", "event: { privat: true } # <\nexpect: { tasks: [] }"),
    );
    const marked = text.split("\n").flatMap((content, index) => (content.endsWith("# <") ? [index + 1] : []));
    expect(
      parse(text)
        .problems.map(({ line }) => line)
        .sort((a, b) => a - b),
    ).toEqual(marked);
  });
});
