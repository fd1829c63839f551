import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { runTest } from "../../../src/language/testing/run-test.ts";
import { builtIn, fence, markdown, parse } from "../../support/definitions.ts";
import { typesWith } from "../../support/deliveries.ts";
import { fenceOf, modelledDefinition, stories } from "../../support/wait-model.ts";
import { WAIT_FILES } from "../../support/waits.ts";

const HEAD = "status: draft\ntimezone: Europe/Berlin\ntrigger: { type: event, event_type: gitea.issue.opened }";
const sla = (more = "") => `id: escalate
context_sources: [{ name: issue, type: issue }]
wait:
  for: 30m
  key: "{{ event.repo_full_name }}#{{ event.issue_number }}"
  cancel_on: [gitea.issue.assigned, { event_type: gitea.issue.closed, condition: event.closer != "bot" }]
  still: size(context.issue.assignees) == 0
  ${more}
task: { repo: acme/ops, title: "Nobody has taken {{ event.issue_title }}" }`;
const OPENED = "event: { repo_full_name: acme/app, issue_number: 7, issue_title: Down }\ncontext: { issue: {} }";

const read = (rule, yaml) => parse(markdown(HEAD, fence("rule", rule), fence("test", yaml)));

async function run({ problems, definition, tests, path }, vocabulary = builtIn) {
  expect(problems).toEqual([]);
  return runTest(tests[0], definition, path, vocabulary);
}

const PASSED = { passed: true, errors: [], differences: [] };

describe("later", () => {
  test.each([
    ["[]", "{ tasks: [{ title: Nobody has taken Down }], rules: [{ outcome: matched }] }"],
    ["[]", "{ waits: [{ rule: escalate, key: acme/app#7, until: 2027-01-04 10:30, status: elapsed }] }"],
    ["{ after: 10m, event_type: gitea.issue.assigned }", "{ tasks: [], waits: [{ status: cancelled }] }"],
    ["{ after: 10m, event_type: gitea.issue.assigned, event: { issue_number: 8 } }", "{ tasks: [{}] }"],
    ["{ after: 30m, event_type: gitea.issue.assigned }", "{ tasks: [{}] }"],
    ["{ after: 10m, event: { issue_title: Again } }", "{ waits: [{ status: elapsed }, { status: repeat }] }"],
    ["{ after: 1 working day, event: {} }", "{ waits: [{}, { until: 2027-01-05T09:30:00Z }] }"],
    ["{ after: 30m, context: { issue: { assignees: [ana] } } }", "{ tasks: [], waits: [{ status: elapsed }] }"],
    ["{ after: 31m, context: { issue: { assignees: [ana] } } }", "{ tasks: [{}] }"],
  ])("%s gives %s", async (later, expected) => {
    expect(await run(read(sla(), `${OPENED}\nlater: ${later}\nexpect: ${expected}`))).toMatchObject(PASSED);
  });

  test("the result says what ended each wait, and why an event ended none", async () => {
    const later = `
  - { after: 20m, event_type: gitea.issue.assigned }
  - { after: 5m, event_type: gitea.issue.opened }
  - { after: 6m, event_type: gitea.issue.closed, event: { closer: bot } }
  - { after: 7m, event_type: gitea.issue.closed, event: { issue_number: 8 } }`;
    const result = await run(read(sla("on_repeat: restart"), `${OPENED}\nlater: ${later}\nexpect: { tasks: [{}] }`));
    expect(result.passed).toBe(false);
    expect(result.notes).toEqual([
      'the wait of escalate for "acme/app#7" was restarted by gitea.issue.opened after 5m',
      'the wait of escalate for "acme/app#7" was cancelled by gitea.issue.assigned after 20m',
      expect.stringMatching(/^gitea.issue.closed after 6m cancels no wait of escalate: event.closer != "bot" is false/),
      'gitea.issue.closed after 7m found no open wait of escalate for "acme/app#8"',
    ]);
  });

  test("a rule that fails at the end of its wait fails the test", async () => {
    const { errors } = await run(
      read(sla(), "event: { repo_full_name: acme/app, issue_number: 7 }\nexpect: { tasks: [] }"),
    );
    expect(errors).toEqual([expect.stringMatching(/wait: still.*under "context"/)]);
  });

  test.each([
    ["later: { event_type: gitea.issue.closed }", '"after" is required'],
    ["later: { after: 10, event: {} }", "write a number and a unit"],
    ["later: { after: 1m }", "nothing happens here"],
    ["later: { after: 1m, event_type: gitea.push }", 'is in no trigger and no "cancel_on"'],
    ["later: { after: 1m, event: { closer: ana } }", 'unknown key "closer"'],
    ["later: { after: 1m, context: { isue: {} } }", "isue"],
    ["item_context: { item: 1, context: { issue: {} } }", 'no rule has both "for_each"'],
  ])("%s is an error", (yaml, message) => {
    const { problems } = read(sla(), `${yaml}\nexpect: { tasks: [] }`);
    expect(problems).toMatchObject([{ severity: "error", message: expect.stringContaining(message) }]);
  });

  test("no wait can be expected to be open", () => {
    const { problems } = read(sla(), "expect: { waits: [{ status: waiting }] }");
    expect(problems).toMatchObject([{ message: expect.stringContaining("once all waits have ended") }]);
  });

  test("any story comes out as a model says", async () => {
    const vocabulary = { ...builtIn, eventTypes: typesWith(...Object.values(WAIT_FILES)) };
    await fc.assert(
      fc.asyncProperty(stories, async (story) => {
        const content = modelledDefinition(story.onRepeat, fenceOf(story, Date.UTC(2027, 0, 4)));
        expect(await run(parse(content, vocabulary), vocabulary)).toMatchObject(PASSED);
      }),
      { seed: 15, numRuns: 100 },
    );
  });
});

describe("item_context", () => {
  const rule = (more = "") => `id: each
for_each: [{ name: a, n: 1 }, { name: b, n: 2 }, { name: c, n: 3 }]
context_sources: [{ name: page, type: http, url: "https://example.com/{{ item.name }}" }]
${more}
task: { repo: acme/ops, title: "{{ item.name }} {{ context.page }}" }`;
  const given = "context: { page: any }\nitem_context: [{ item: { name: b }, context: { page: own } }]";

  test("an item gets its own value, and the others that of `context`", async () => {
    const expected = "expect: { tasks: [{ title: a any }, { title: b own }, { title: c any }] }";
    expect(await run(read(rule(), `${given}\n${expected}`))).toMatchObject(PASSED);
  });

  test("it can change during a wait", async () => {
    const later = "later: { after: 1m, item_context: { item: { n: 3 }, context: { page: gone } } }";
    const waiting = rule(`wait: { for: 1h, still: 'context.page != "gone"' }`);
    const expected = "expect: { tasks: [{ title: a any }, { title: b own }] }";
    expect(await run(read(waiting, `${given}\n${later}\n${expected}`))).toMatchObject(PASSED);
  });
});
