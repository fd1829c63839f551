/** What `check`, the planner and the policy make of a list of an organisation's issues. */
import { expect, test } from "vitest";
import { descriptorOf } from "../../../src/context/lookup.ts";
import { planRun } from "../../../src/language/planning/plan-run.ts";
import { builtIn, fence, markdown, parse } from "../../support/definitions.ts";
import { NOW } from "../../support/planning.ts";

const TASK = "task: { repo: acme/ops, title: '{{ size(context.all) }}' }";
const read = (keys: string, rule = TASK) =>
  parse(
    markdown(
      `timezone: Europe/Berlin\ntrigger: { type: manual }\ncontext_sources: [{ name: all, ${keys} }]`,
      fence("rule", `id: a\n${rule}`),
    ),
  );
const plan = (keys: string, rule: string, fetchContext) =>
  planRun(read(keys, rule).definition, { kind: "manual", now: NOW, params: {} }, builtIn, { fetchContext });

test.each([
  ["type: issues", '"repo" or "org" is required'],
  ["type: pull_requests, org: acme, repo: acme/app", "not both"],
  ["type: issues, org: acme, updated_before: 60", "is not a duration"],
  ["type: issues, org: acme, updated_before: 2027-02-30", "no day of the calendar"],
  ["type: permission, repo: acme/app", '"user" is required'],
])("%s is refused", (keys, message) => {
  expect(read(keys).problems).toMatchObject([{ message: expect.stringContaining(message) }]);
});

test.each([
  ["60d", "2026-11-05T09:00:00Z"],
  ["1440h", "2026-11-05T09:00:00Z"],
  ["6 months ago", "2026-07-04T08:00:00Z"],
  ["2026-12-24", "2026-12-23T23:00:00Z"],
  [`'{{ now - duration("36h") }}'`, "2027-01-02T21:00:00Z"],
  [`'{{ "" }}'`, undefined],
])("updated_before: %s is %s", async (written, time) => {
  const requests = [];
  await plan(`type: issues, org: acme, updated_before: ${written}`, TASK, async (one) => requests.push(one) && []);
  expect(requests[0]?.updated_before).toBe(time);
});

const items = descriptorOf({ type: "issues" }).value.parse(
  ["open", "red", "green", "blue"].map((name) => ({
    ...{ repo: `acme/${name}`, private: name !== "open", number: 1, title: name, state: "open", url: "", author: "" },
    ...{ labels: [], assignees: [], created_at: "2026-01-01T01:00:00+01:00", updated_at: "2026-01-01T00:00:00.000Z" },
  })),
);
const ALL = ["acme/red", "acme/green"];

test.each([
  ["context.all", "{{ item.title }}", [[], ["acme/red"], ["acme/green"], ["acme/blue"]]],
  ['context.all.filter(i, i.title == "blue")', "{{ item.title }}", [["acme/blue"]]],
  ["context.all", "{{ context.all[3].title }}", [ALL, ALL, ALL, ALL]],
  ["context.all", "{{ if item.number == 1 }}{{ size(context.all) }}{{ end }}", [ALL, ALL, ALL, ALL]],
  ['[{"repo": "acme/open", "title": context.all[1].title}]', "{{ item.title }}", [ALL]],
])("for each of %s, the text %s has read %j", async (list, text, expected) => {
  const rule = `for_each: '${list}'\ntask: { repo: "{{ item.repo }}", title: "${text}" }`;
  const { steps } = await plan("type: issues, org: acme", rule, async () => items);
  expect(steps.map(({ reads = [] }) => reads.map(({ repo }) => repo))).toEqual(expected);
});
