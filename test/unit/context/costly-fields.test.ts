import { expect, test } from "vitest";
import { planRun } from "../../../src/language/planning/plan-run.ts";
import { builtIn, fence, markdown, parse } from "../../support/definitions.ts";
import { NOW } from "../../support/planning.ts";

const ALL = ["body", "private", "replied", "draft", "base_branch", "requested_reviewers", "reviews"];
const SOURCES = "[{ name: pulls, type: pull_requests, org: acme }, { name: other, type: pull_requests, org: bcme }]";
const task = (body: string, more = "") => `task: { repo: acme/ops, title: T, body: ${JSON.stringify(body)}${more} }`;

async function fieldsFetched(...rules: string[]) {
  const fences = rules.map((rule, index) => fence("rule", `id: r${index}\n${rule}`));
  const { definition, problems } = parse(markdown(`trigger: { type: manual }\ncontext_sources: ${SOURCES}`, ...fences));
  expect(problems.filter(({ severity }) => severity !== "warning")).toEqual([]);
  const requests = [];
  const fetchContext = async (request) => requests.push(request) && [];
  await planRun(definition, { kind: "manual", now: NOW, params: {} }, builtIn, { fetchContext });
  return requests.filter(({ org }) => org === "acme").map(({ fields }) => fields);
}

test.each([
  ["{{ size(context.pulls) }}", []],
  ["{{ context.pulls.map(p, p.title) }}, and no reviews", []],
  ["{{ context.pulls[0].reviews }}", ["reviews"]],
  ['{{ size(context.pulls[0]["reviews"]) }}', ["reviews"]],
  ["{{ context.pulls.filter(p, !p.draft && size(p.reviews) == 0).map(p, p.url) }}", ["draft", "reviews"]],
  ["{{ context.pulls.exists(p, has(p.base_branch)) }}", ["base_branch"]],
  ["{{ cel.bind(first, context.pulls[0], first.body) }}", ["body"]],
  ["{{ for p in context.pulls }}{{ p.title }}{{ end }}", []],
  ["{{ for p in context.pulls }}{{ if p.draft }}-{{ else }}{{ p.reviews }}{{ end }}{{ end }}", ["draft", "reviews"]],
  ["{{ for who, all in context.pulls.groupBy(p, p.author) }}{{ who }} {{ size(all) }}{{ end }}", []],
  ["{{ for who, all in context.pulls.groupBy(p, p.author) }}{{ all }}{{ end }}", ALL],
  ["{{ context.pulls }}", ALL],
  ['{{ context.pulls.map(p, {"it": p}) }}', ALL],
  ["{{ size(context.pulls) }} {{ context.other }}", []],
])("%s fetches %j", async (body, fields) => {
  expect(await fieldsFetched(task(body))).toEqual([fields]);
});

test.each([
  [task("{{ item.title }}"), []],
  [task("{{ item }}"), ALL],
  [`condition: size(item.reviews) == 0\n${task("-")}`, ["reviews"]],
  [task("-", ', key: "{{ item.url }}", while: item.draft'), ["draft"]],
  [`wait: { for: 1h, still: item.replied }\n${task("{{ item.body }}")}`, ["body", "replied"]],
  [
    `context_sources: [{ name: file, type: repo-file, repo: a/b, path: x, ref: "{{ item.base_branch }}" }]\n${task("{{ context.file.text }}")}`,
    ["base_branch"],
  ],
])("for each item, %s fetches %j", async (rest, fields) => {
  expect(await fieldsFetched(`for_each: context.pulls.filter(p, p.number > 1)\n${rest}`)).toEqual([fields]);
});

test("the rules that read a source share one request, and the other rules add nothing to it", async () => {
  const bodies = ["context.pulls[0].draft", "context.pulls[0].body", "context.other[0].reviews"];
  expect(await fieldsFetched(...bodies.map((body) => task(`{{ ${body} }}`)))).toEqual([["body", "draft"]]);
});
