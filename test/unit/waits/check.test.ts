import { expect, test } from "vitest";
import { fence, markdown, parse } from "../../support/definitions.ts";

const HEAD = `trigger: { type: event, event_type: gitea.issue.opened }
context_sources: [{ name: issue, type: issue }, { name: team, type: static, value: [ana] }]`;
const key = 'key: "{{ event.issue_number }}"';
const read = (wait) => parse(markdown(HEAD, fence("rule", `id: r\ntask: { title: T }\nwait: ${wait}`)));

test.each([
  "{ for: 2 working days }",
  "{ for: in 3 hours }",
  "{ until: 2020-01-04 09:00 }",
  '{ for: "{{ event.issue_title }}" }',
  "{ for: 1h, still: size(context.issue.assignees) == 0 }",
  `{ for: 1h, ${key}, on_repeat: Restart, cancel_on: gitea.issue.closed }`,
  `{ for: 1h, ${key}, cancel_on: [{ event_type: gitea.issue.closed, condition: event.closer in context.team }] }`,
  `{ for: 1h, ${key}, cancel_on: [{ event_type: gitea.push, key: "{{ event.branch }}" }] }`,
])("accepts %s", (wait) => {
  expect(read(wait).problems).toEqual([]);
});

test.each([
  ["{}", 'a wait needs "for"'],
  ["30m", "must be a mapping"],
  ["{ for: 1h, until: 2027-02-01 }", 'either "for" or "until"'],
  ["{ for: 30 }", "write a number and a unit"],
  ["{ for: 3 years }", "more than two years"],
  ["{ until: soon }", "soon"],
  ["{ until: event.issue_title }", 'write "{{ event.issue_title }}"'],
  ['{ for: "{{ event.titel }}" }', "titel"],
  ["{ for: 1h, stil: 'true' }", 'did you mean "still"'],
  ["{ for: 1h, still: event.issue_title }", "true or false"],
  ["{ for: 1h, still: }", "nothing follows this key"],
  ["{ for: 1h, on_repeat: restart }", '"on_repeat" needs the wait to have a "key"'],
  ["{ for: 1h, cancel_on: gitea.issue.closed }", '"cancel_on" needs the wait to have a "key"'],
  [`{ for: 1h, ${key}, on_repeat: ignore }`, "keep, restart"],
  [`{ for: 1h, ${key}, cancel_on: gitea.issue.close }`, "gitea.issue.closed"],
  [`{ for: 1h, ${key}, cancel_on: gitea.push }`, "key cannot be made from gitea.push"],
  ['{ for: 1h, key: "{{ event.numbr }}", cancel_on: gitea.issue.closed }', "numbr"],
  [
    `{ for: 1h, ${key}, cancel_on: [{ event_type: gitea.issue.closed, condition: context.issue.title == "" }] }`,
    "issue",
  ],
])("reports one error, in its line, for %s", (wait, message) => {
  expect(read(wait).problems).toMatchObject([
    { severity: "error", line: 8, message: expect.stringContaining(message) },
  ]);
});

test("each cancelling type is stored with the wait's key, unless it has its own", () => {
  const entries =
    "[{ event_type: [gitea.issue.closed, gitea.issue.assigned] }, { event_type: gitea.push, key: event.branch }]";
  const { cancel_on } = read(`{ for: 1h, ${key}, cancel_on: ${entries} }`).definition.rules[0].wait;
  expect(cancel_on.map((entry) => `${entry.event_type} ${entry.key}`)).toEqual([
    "gitea.issue.closed {{ event.issue_number }}",
    "gitea.issue.assigned {{ event.issue_number }}",
    "gitea.push {{ event.branch }}",
  ]);
});

test("refuses a wait in a rule whose `while` follows a scheduled list", () => {
  const rule = "id: r\nfor_each: [a]\nwait: { for: 1h }\ntask: { repo: acme/app, title: T, key: item, while: 'true' }";
  const { problems } = parse(markdown("trigger: { type: interval, every: 1d }", fence("rule", rule)));
  expect(problems).toMatchObject([{ message: expect.stringContaining("may leave the list") }]);
});
