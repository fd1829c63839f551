/** Sources that nothing but the registry knows of. */
import { afterAll, beforeAll, expect, test } from "vitest";
import * as z from "zod";
import { loadSettings } from "../../../src/config/settings.ts";
import { repo, tracker } from "../../../src/context/keys.ts";
import { SOURCE_DESCRIPTORS } from "../../../src/context/lookup.ts";
import { planRun } from "../../../src/language/planning/plan-run.ts";
import { readWorkspace } from "../../../src/language/workspace.ts";
import { contextReader } from "../../../src/worker/context/reader.ts";
import { fence, folderWith, markdown, settingsAt } from "../../support/definitions.ts";
import { caused, event } from "../../support/planning.ts";

const about: any = {
  type: "about",
  keys: () => ({ tracker, repo }),
  value: z.object({ description: z.string() }),
  reads: () => ({ kind: "repository", key: "repo", issuesOnly: false }),
  fetch: ({ repo }, { readForge }) => readForge({ items: 1 }, (forge, call) => forge.getRepository(repo, call)),
};
beforeAll(() => void SOURCE_DESCRIPTORS.push(about, { ...about, type: "undeclared", reads: () => null }));
afterAll(() => void SOURCE_DESCRIPTORS.splice(-2));

// The sources' schema is made once for each zone, and test files share their modules. No other file uses this zone.
const HEAD = "trigger: { type: event, event_type: gitea.push }\ntimezone: Indian/Kerguelen";

const forges: any = new Map([["gitea", { getRepository: async (repo) => ({ id: 1, description: `of ${repo}` }) }]]);

function project(source: string, title = "context.c.description") {
  const rule = `id: r\ncontext_sources: [{ name: c, ${source} }]\ntask: { title: "{{ ${title} }}" }`;
  const root = folderWith({
    "team/d.md": markdown(HEAD, fence("rule", rule)),
    "policy.yaml": "sources: { team: { read: [acme/*] } }",
  });
  const { problems, catalogue } = readWorkspace(settingsAt(root, "team"), []);
  const reader = contextReader(loadSettings({}, root), forges);
  const plan = () =>
    planRun(catalogue.definitions.get("d"), caused(event({}, { type: "gitea.push" })), catalogue, reader);
  return { problems: problems.map(({ message }) => message), plan };
}

test.each([
  ["type: about, rep: acme/app", undefined, 'did you mean "repo"'],
  ["type: about", "context.c.descripton", "description"],
  ["type: about, repo: other/app", undefined, "does not let ./team read other/app"],
])("check knows its keys, its value and what it reads: %s", (source, title, problem) => {
  expect(project(source, title).problems).toEqual([expect.stringContaining(problem)]);
});

test("a step gets the declared fields, and carries the read to the guard on private text", async () => {
  const { steps } = await project("type: about", "context.c").plan();
  expect(steps).toMatchObject([
    {
      input: { title: '{"description":"of acme/app"}' },
      reads: [{ tracker: "gitea", repo: "acme/app", surelyPrivate: false, issuesOnly: false }],
    },
  ]);
});

test.each([
  ['type: about, repo: "other/app{{ event.branch }}"', "does not let ./team read other/"],
  ["type: undeclared, repo: other/app", "does not say what it reads"],
])("a run is refused %s", async (source, reason) => {
  const { outcomes } = await project(source).plan();
  expect(outcomes).toMatchObject([{ outcome: "rule_eval_error", reason: expect.stringContaining(reason) }]);
});
