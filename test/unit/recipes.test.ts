/** The recipes' definitions, read from the page. Its commands are run by `test/integration/tutorial.test.ts`. */
import { existsSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { describe, expect, test } from "vitest";
import { runTest } from "../../src/language/testing/run-test.ts";
import { builtIn, fence, parse } from "../support/definitions.ts";
import { blocksOf } from "../support/pages.ts";

const SEV1 = `event: { issue_title: No login, html_url: "https://git.example.com/acme/app/issues/7", labels: [sev1] }
context: { issue: { state: open, labels: [sev1], assignees: [] } }`;

/** For the recipes that are not in `examples/`, where each has its own. */
const TESTS = {
  "alert-issues.md": [
    `event: { alertname: DiskFilling, fingerprint: 5f2a, description: 91% full }
expect: { tasks: [{ repo: acme/ops, key: 5f2a, title: DiskFilling, body: 91% full }], resolves: [] }`,
    `event_type: alertmanager.alert.resolved
event: { fingerprint: 5f2a }
expect: { tasks: [], resolves: [{ repo: acme/ops, key: 5f2a }] }`,
  ],
  "escalate.md": [
    `${SEV1}
expect: { waits: [{ until: 2027-01-04T09:30:00Z }], tasks: [{ repo: acme/ops, title: Nobody has taken No login }] }`,
    `${SEV1}
later: [{ after: 29m, event_type: forge.issue.assigned }]
expect: { waits: [{ status: cancelled }], tasks: [] }`,
    `${SEV1}
later: [{ after: 10m, context: { issue: { state: open, labels: [], assignees: [] } } }]
expect: { waits: [{ status: elapsed }], tasks: [] }`,
    "event: { labels: [bug] }\nexpect: { waits: [] }",
  ],
  "release.md": [
    "params: { version: 2.4.0 }\nexpect: { tasks: [{ repo: acme/app, key: 2.4.0, title: Release 2.4.0 }] }",
  ],
  "security-policy.md": [
    `context:
  repos: [{ full_name: acme/app }, { full_name: acme/linux, fork: true }, { full_name: acme/cli }]
  file: { exists: false }
item_context: [{ item: { full_name: acme/cli }, context: { file: { exists: true } } }]
expect: { tasks: [{ repo: acme/app, title: Add a SECURITY.md }], resolves: [{ repo: acme/cli, key: security-policy }] }`,
  ],
};

const recipes = blocksOf("docs/recipes.md")
  .filter(({ kind }) => kind !== "console")
  .map((block) => ({ ...block, name: basename(block.file ?? block.where) }));

/** An example as the page shows it: without its name, its prose and its tests. */
function shortened(example: string) {
  const frontmatter = /^---\n.*?\n---\n/s.exec(example)[0].replace(/^name: .*\n/m, "");
  return frontmatter + example.match(/^```(rule|instruction)\n.*?^```\n/gms).join("\n");
}

describe.each(recipes)("$name", ({ name, text }) => {
  const example = existsSync(`examples/${name}`) && readFileSync(`examples/${name}`, "utf8");

  test(example ? "is its example, and passes that one's tests" : "does what the page says", async () => {
    if (example) expect(text).toBe(shortened(example));
    const fences = example
      ? example.match(/^```test\n.*?^```\n/gms)
      : (TESTS[name] ?? []).map((yaml, index) => fence("test", `name: case ${index + 1}\n${yaml}`));
    const { problems, definition, tests } = parse(text + fences.join(""), builtIn, name);
    expect(problems).toEqual([]);
    expect(tests.length, "A recipe needs an example of the same name, or tests here.").toBeGreaterThan(0);
    for (const one of tests) {
      const passed = { name: one.name, errors: [], differences: [] };
      expect(await runTest(one, definition, name, builtIn)).toMatchObject(passed);
    }
  });
});

test("each recipe has a name of its own, and no tests here are left over", () => {
  const names = recipes.map(({ name }) => name);
  expect([...new Set(names)]).toEqual(names);
  expect(names).toEqual(expect.arrayContaining(Object.keys(TESTS)));
});
