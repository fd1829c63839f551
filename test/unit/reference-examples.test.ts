import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { runTest } from "../../src/language/testing/run-test.ts";
import { builtIn, parse } from "../support/definitions.ts";
import { eventsOf, typesWith } from "../support/deliveries.ts";

const read = (page: string) => readFileSync(`docs/reference/${page}.md`, "utf8");

/** The page's fences of that language, without their indentation. */
function fences(page: string, language: string) {
  const all = read(page).matchAll(new RegExp(`^( *)(\`{3,})${language}\n(.*?)^\\1\\2$`, "gms"));
  return [...all].map(([, indent, , text]) => text.replace(new RegExp(`^${indent}`, "gm"), ""));
}

const fenced = (language: string, text: string) => `\`\`\`${language}\n${text}\`\`\`\n`;
const on = (types: string, body: string) => `---\ntrigger: { type: event, event_type: [${types}] }\n---\n${body}`;
const [waitRule, waitTest] = fences("waits", "yaml");

test.each([
  ["definitions", fences("definitions", "markdown")[0], 1],
  ["chains", fences("chains", "markdown")[0], 0],
  ["actions", on("forge.issue.opened", fenced("rule", fences("actions", "yaml")[0])), 0],
  ["expressions", on("forge.push", fenced("rule", `id: a\n${fences("expressions", "yaml")[0]}`)), 0],
  ["waits", on("forge.issue.opened, forge.issue.labeled", fenced("rule", waitRule) + fenced("test", waitTest)), 1],
  ["instructions", on("forge.release.published", fences("instructions", "markdown").join("")), 1],
])("the example in %s.md has no problem, and passes its tests", async (_, text, count) => {
  const { problems, definition, tests, path } = parse(text);
  expect(problems).toEqual([]);
  expect(tests).toHaveLength(count);
  for (const one of tests) expect(await runTest(one, definition, path, builtIn)).toMatchObject({ passed: true });
});

test("the event type in events.md takes the request that follows it", () => {
  const types = typesWith(fences("events", "markdown")[0]);
  const body = /-d '(\{"deployments".*)'/.exec(read("events"))[1];
  expect(eventsOf({ source: "deployer", headers: {}, body }, types)).toMatchObject([
    { timestamp: "2027-01-04T09:00:00Z", attributes: { service: "api", ok: true, hosts: [] } },
  ]);
});
