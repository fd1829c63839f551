/** Which issue a step is about when it names none. */
import { expect, test } from "vitest";
import { runTest } from "../../../src/language/testing/run-test.ts";
import { builtIn, fence, markdown, parse } from "../../support/definitions.ts";

const HEAD = `trigger: { type: event, event_type: [gitea.issue.commented, gitea.pull_request.opened, gitea.push] }
context_sources:
  - { name: near, type: issues, org: acme }
  - { name: far, type: pull_requests, org: acme, tracker: github }`;
const ITEMS = "[{ repo: acme/lib, number: 9 }]";

function read(rule: string, input: string, event = "event_type: gitea.push\nevent: {}", expected = "{}") {
  const steps = `steps: [{ action: issue.close, with: { ${input} } }]`;
  const test = `name: t\n${event}\ncontext: { near: ${ITEMS}, far: ${ITEMS} }\nexpect: { steps: [{ with: ${expected} }] }`;
  return parse(markdown(HEAD, fence("rule", `id: r\n${rule}\n${steps}`), fence("test", test)));
}

const COMMENT = "event_type: gitea.issue.commented\nevent: { repo_full_name: acme/app, issue_number: 3 }";
const PULL = "event_type: gitea.pull_request.opened\nevent: { repo_full_name: acme/app, pull_number: 4 }";
const BOTH = "on: [gitea.issue.commented, gitea.pull_request.opened]";

test.each([
  ["on: gitea.issue.commented", "", COMMENT, "{ repo: acme/app, number: 3 }"],
  ["on: gitea.pull_request.opened", "", PULL, "{ repo: acme/app, number: 4 }"],
  [BOTH, "", COMMENT, "{ repo: acme/app, number: 3 }"],
  [BOTH, "", PULL, "{ repo: acme/app, number: 4 }"],
  [`${BOTH}\nfor_each: '["a"]'`, "", PULL, "{ repo: acme/app, number: 4 }"],
  ["for_each: context.near", "", PULL, "{ repo: acme/lib, number: 9 }"],
  ["for_each: context.near", 'number: "{{ item.number }}"', PULL, "{ repo: acme/lib, number: 9 }"],
  ["for_each: context.near", "number: 1", PULL, "{ repo: acme/app, number: 1 }"],
  ["for_each: context.far.filter(p, true)", "", PULL, "{ tracker: github, repo: acme/lib, number: 9 }"],
])("%j with {%s}", async (rule, input, event, expected) => {
  const { definition, tests, problems } = read(rule, input, event, expected);
  expect(problems).toEqual([]);
  const catalogue = { ...builtIn, definitions: [definition] };
  expect(await runTest(tests[0], definition, "sample.md", catalogue)).toMatchObject({ errors: [], differences: [] });
});

test.each([
  ["a cause has no issue", "", ""],
  ["it names another repository", BOTH, "repo: acme/ops"],
  ["it names a tracker", BOTH, "tracker: github"],
  ["its items may be issues", `${BOTH}\nfor_each: context.near.map(i, i.number)`, ""],
])("a step needs its number when %s", (_why, rule, input) => {
  expect(read(rule, input).problems).toMatchObject([{ message: expect.stringContaining('"number" is required') }]);
});
