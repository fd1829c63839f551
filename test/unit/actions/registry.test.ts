import { readFileSync } from "node:fs";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { defineAction, defineTrackerAction } from "../../../src/actions/action.ts";
import { BUILTIN_ACTIONS, register } from "../../../src/actions/registry.ts";
import { NUMBER_INPUTS } from "../../../src/actions/shared/inputs.ts";
import { packagePath } from "../../../src/common/package-root.ts";
import { OWN_SOURCE } from "../../../src/language/catalogue.ts";
import { whyNotStep } from "../../../src/language/policy/refusals.ts";

const PAGE = packagePath("docs/reference/actions.md");
const HEADING = "## Reference of built-in actions\n";
const COUNTS = {
  alone: "Counts against the caps.",
  "with its task": "Counts against the caps with its task.",
  never: "Does not count against the caps.",
};

const quoted = (names) => names.map((name) => `\`${name}\``).join(", ");

function describeInput({ input, writesToTracker }) {
  const rows = Object.entries(input.properties)
    .filter(([name]) => !(writesToTracker && ["repo", "tracker"].includes(name)))
    .map(([name, schema]) => {
      const shown =
        input.required.includes(name) && schema !== NUMBER_INPUTS.number ? `**\`${name}\`**` : `\`${name}\``;
      const type = schema.enum ? quoted(schema.enum) : schema.type;
      const meaning = schema.description.replace(/\w+<\w+>/, "`$&`");
      return `| ${shown} | ${type} | ${meaning}${schema.default ? ` Default: \`${schema.default}\`.` : ""} |`;
    });
  return ["| Input | Type | Meaning |", "|---|---|---|", ...rows].join("\n");
}

function describeAction(action) {
  const { name, description, repositories, counts, output, undo } = action;
  const outputs = Object.keys(output.properties);
  const facts = [
    ...(repositories.length > 0 ? [`Writes to ${quoted(repositories)}.`] : []),
    COUNTS[counts],
    ...(outputs.length > 0 ? [`Output: ${quoted(outputs)}.`] : []),
  ];
  const text = `${description}\n${facts.join(" ")}\nUndo: ${undo ?? "None."}`;
  return [`### \`${name}\``, text, describeInput(action)].join("\n\n");
}

test("the reference of built-in actions is current (vitest --update writes it)", async () => {
  const page = readFileSync(PAGE, "utf8");
  const reference = [
    "Made from the files in `src/actions/`. Required inputs are in bold. An action that writes to `repo` also takes `repo`\n" +
      "and `tracker`, which default to the event's repository and forge.",
    ...BUILTIN_ACTIONS.toSorted((a, b) => a.name.localeCompare(b.name)).map(describeAction),
  ].join("\n\n");
  await expect(`${page.slice(0, page.indexOf(HEADING))}${HEADING}\n${reference}\n`).toMatchFileSnapshot(PAGE);
});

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
