import { build } from "esbuild";
import { expect, test } from "vitest";
import { defineAction, defineTrackerAction } from "../../../src/actions/action.ts";
import { BUILTIN_ACTIONS, register } from "../../../src/actions/registry.ts";
import { packagePath } from "../../../src/common/package-root.ts";
import { OWN_SOURCE } from "../../../src/language/catalogue.ts";
import { whyNotStep } from "../../../src/language/policy/refusals.ts";

const declared = { name: "pull_request.approve", description: "", counts: "alone", undo: null, perform: null };

test.each([
  [defineAction(declared), 'must list the "repositories" that it changes'],
  [defineTrackerAction({ ...declared, repositories: [] }), 'must list its input "repo"'],
  [
    defineTrackerAction({ ...declared, input: { head_repo: { type: "string" } }, repositories: ["repo"] }),
    'must list its input "head_repo"',
  ],
  [defineAction({ ...declared, repositories: ["target"] }), 'has no text input "target"'],
])("an action that the policy could not hold to its repositories is not registered: %#", (action, message) => {
  expect(() => register([action])).toThrow(message);
});

test.each(BUILTIN_ACTIONS.flatMap(({ name, repositories }) => repositories.map((key) => [name, key])))(
  "the policy checks %s by its %s",
  (name, key) => {
    const definition = { source: OWN_SOURCE, governance: { repos: ["acme/*"] } };
    expect(whyNotStep(definition, name, { repo: "acme/app", [key]: "acme/lib" }, {})).toBeNull();
    expect(whyNotStep(definition, name, { repo: "acme/app", [key]: "other/lib" }, {})).toContain(
      "other/lib is outside",
    );
  },
);

test("the registry loads nothing that `check` does not need", async () => {
  const entryPoints = [packagePath("src/actions/registry.ts")];
  const options = { bundle: true, write: false, metafile: true, format: "esm", packages: "external" } as const;
  const { inputs } = (await build({ entryPoints, ...options })).metafile;
  const loaded = Object.values(inputs).flatMap(({ imports }) => imports.map(({ path }) => path));
  expect(loaded).toContain("src/actions/notify.ts");
  const heavy = /octokit|prisma|temporalio|nats|ai-sdk|^(pg|ai|pino|fastify|execa)$|src\/(store|worker)\//;
  expect(loaded.filter((path) => heavy.test(path))).toEqual([]);
});
