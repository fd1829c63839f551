import { readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import fc from "fast-check";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import { TextDocument } from "vscode-languageserver-textdocument";
import { loadSettings } from "../../../src/config/settings.ts";
import { readWorkspace } from "../../../src/language/workspace.ts";
import { fence, folderWith, markdown } from "../../support/definitions.ts";
import { AT, editorIn } from "../../support/editor.ts";

const [A, B] = ["activity-definitions/a.md", "activity-definitions/b.md"];
const TYPE = "event-types/deploy.md";
const PUSH = "trigger: { type: event, event_type: forge.push }";
const definition = (rule = "task: { title: x }", head = PUSH) => markdown(head, fence("rule", `id: a\n${rule}`));
const deployType = (attribute: string) =>
  markdown(`type: deploy.done\npublisher: acme/ci\nattributes: { ${attribute}: string }`);
const ON_DEPLOY = definition(
  'task: { repo: a/b, title: "{{ event.env }}" }',
  "trigger: { type: event, event_type: deploy.done }",
);
const calling = (id: string) => definition(`steps: [{ action: definition.run, with: { id: ${id} } }]`);
const BROKEN = definition("condition: event.frok\ntask: { title: x }");

test.each([
  ["an attribute after an emoji", definition('task: { title: "😀 {{ event.brnach }} b" }'), "brnach"],
  ["an unknown key", definition("task: { title: x, labls: [a] }"), "labls"],
  ["a wrong value", definition(undefined, `${PUSH}\nstatus: activ # soon`), "status: activ"],
  [
    "a value between braces",
    definition(undefined, "trigger: { event_type: forge.psh, type: event }"),
    "event_type: forge.psh",
  ],
  ["an item of a list", definition(undefined, "trigger: { type: event, event_type: [forge.psh] }"), "forge.psh"],
  ["a fence", `${definition()}  \`\`\`rules\n  \`\`\`\n`, "```rules"],
  ["the first line", "# Notes\n", "# Notes"],
])("%s is underlined, also with a BOM and CRLF", async (_, text, culprit) => {
  const editor = editorIn(folderWith({ [A]: "" }));
  for (const saved of [text, `\ufeff${text.replaceAll("\n", "\r\n")}`]) {
    const document = editor.edit(A, saved);
    expect((await editor.diagnostics(A)).map(({ range }) => document.getText(range))).toEqual([culprit]);
  }
});

test("problems come and go with edits, name their version, and go when the file is closed", async () => {
  const editor = editorIn(folderWith({ [A]: definition() }));
  const { uri, version } = editor.edit(A, BROKEN);
  await editor.session.settled();
  expect(editor.messages).toMatchObject([{ uri, version, diagnostics: [{ severity: 1, source: "activity-core" }] }]);
  editor.edit(A, calling("nobody"));
  expect(await editor.diagnostics(A)).toMatchObject([{ severity: 2, message: expect.stringContaining("no file has") }]);
  editor.close(A);
  expect(await editor.diagnostics(A)).toEqual([]);
});

test("a duplicate id is shown in both files, also when one was never saved", async () => {
  const editor = editorIn(folderWith({ [A]: definition() }));
  editor.edit(A, definition());
  editor.edit(B, definition(undefined, `id: a\n${PUSH}`));
  expect(await editor.problems(A)).toEqual([`duplicate id "a" in ${A}:1 and ${B}:2; give one of them another id`]);
  expect(await editor.problems(B)).toHaveLength(1);
  editor.close(B);
  expect(await editor.problems(A)).toEqual([]);
});

test("an unsaved event type, action or policy checks the open definitions again, until it is closed", async () => {
  const editor = editorIn(folderWith({ [A]: ON_DEPLOY, [TYPE]: deployType("env") }));
  editor.edit(A, ON_DEPLOY);
  expect(await editor.problems(A)).toEqual([]);
  editor.edit(TYPE, deployType("stage"));
  expect(await editor.problems(A)).toEqual([expect.stringContaining('no attribute "env"')]);
  editor.close(TYPE);
  expect(await editor.problems(A)).toEqual([]);

  editor.edit("policy.yaml", 'sources:\n  ./activity-definitions: { write: ["c/*"], actions: [issue.*, nope] }');
  expect(await editor.problems(A)).toEqual([expect.stringContaining("a/b")]);
  expect(await editor.problems("policy.yaml")).toEqual([expect.stringContaining('"nope"')]);
  editor.close("policy.yaml");

  editor.edit(A, definition("steps: [{ action: ship }]"));
  editor.edit("actions/ship.md", markdown("http: nowhere"));
  expect(await editor.problems(A)).toEqual([expect.stringContaining('unknown action "ship"')]);
  expect(await editor.problems("actions/ship.md")).toEqual([expect.stringContaining("the address must start")]);
  editor.edit("actions/ship.md", markdown("http: https://ship.example/"));
  expect(await editor.problems(A)).toEqual([]);
});

test("files that change on the disk are noticed, and so are the settings", async () => {
  const root = folderWith({ [A]: "", [TYPE]: deployType("env"), "more/deploy.md": deployType("env") });
  const editor = editorIn(root);
  async function after(file: string, text: string | null) {
    if (text === null) rmSync(join(root, file));
    else writeFileSync(join(root, file), text);
    editor.session.scan();
    return editor.problems(A);
  }
  editor.edit(A, ON_DEPLOY);
  expect(await after(TYPE, deployType("stage"))).toEqual([expect.stringContaining('no attribute "env"')]);
  expect(await after(TYPE, null)).toEqual([expect.stringContaining("unknown event type")]);
  expect(await after(".env", "PORT=x")).toEqual([expect.stringContaining("These settings are wrong")]);
  expect(await after(".env", "EVENT_TYPE_DIRS=more")).toEqual([]);
  expect(await after(B, definition(undefined, `id: a\n${PUSH}`))).toEqual([expect.stringContaining("duplicate id")]);
  expect(await after(B, null)).toEqual([]);
  const published = editor.messages.length;
  await after("notes.txt", "");
  expect(editor.messages).toHaveLength(published);
});

test("in a large project a file's own problems come first, and no call is taken for missing meanwhile", async () => {
  const others = Array.from({ length: 120 }, (_, index) => [`activity-definitions/d${index}.md`, definition()]);
  const editor = editorIn(folderWith(Object.fromEntries(others)));
  editor.edit(A, calling("d119"));
  editor.edit(B, definition("task: { title: x, nope: 1 }", `id: d7\n${PUSH}`));
  await editor.session.settled();
  const counts = (file: string) =>
    editor.messages.filter(({ uri }) => uri.endsWith(file)).map(({ diagnostics }) => diagnostics.length);
  expect([counts(A), counts(B)]).toEqual([[0], [1, 2]]);
});

test("a loop through another file is shown, and goes with the edit that ends it", async () => {
  const head = "trigger: { type: event, event_type: gitea.issue.opened, echoes: true }";
  const watcher = (label: string) =>
    definition(`condition: '"go" in event.labels'\ntask: { title: x, labels: [${label}] }`, head);
  const editor = editorIn(folderWith({ [B]: watcher("go") }));
  editor.edit(A, watcher("go"));
  editor.edit(B, watcher("go"));
  const all = async () => [...(await editor.problems(A)), ...(await editor.problems(B))];
  expect(await all()).toEqual([expect.stringContaining("may start a loop")]);
  editor.edit(A, watcher("stop"));
  expect(await all()).toEqual([]);
});

test("it keeps quiet in files that are not ours", async () => {
  const quiet = {
    "app/README.md": "# App",
    "app/docs/post.md": markdown("title: A post\ntrigger: always"),
    "app/docs/guide.md": `# Guide\n\n${BROKEN}`,
    "app/activity-definitions/README.md": BROKEN,
    "app/activity-definitions/.notes/a.md": "# Notes",
    "app/activity-definitions/data.yaml": "a: [",
    "other/actions/build.md": "# Build",
    "other/event-types/click.md": "# Click",
    "other/policy.yaml": "rules: []",
  };
  const editor = editorIn(folderWith({ ...quiet, "other/.env": "PORT=3000" }));
  for (const [file, text] of Object.entries(quiet)) {
    expect([editor.complete(file, text + AT), editor.hover(file, AT + text)]).toEqual([null, null]);
    editor.close(file);
  }
  editor.session.update(TextDocument.create("untitled:Untitled-1", "markdown", 1, BROKEN));
  await editor.session.settled();
  expect(editor.messages).toEqual([]);
});

test("each file finds its own project: above it, through a link, or by a listed folder", async () => {
  const root = folderWith({
    [`one/${TYPE}`]: deployType("env"),
    "one/activity-definitions/team/a.md": "",
    "one/.env": "ACTIVITY_DEFINITION_DIRS=../shared",
    "shared/c.md": "",
    [`two/${A}`]: "",
  });
  symlinkSync(join(root, "one"), join(root, "link"));
  const editor = editorIn(root, { folders: [join(root, "one")] });
  const files = ["link/activity-definitions/team/a.md", "shared/c.md", `two/${A}`];
  for (const file of files) editor.edit(file, ON_DEPLOY.replace("event.env", "event.evn"));
  expect(await Promise.all(files.map(editor.problems))).toEqual(
    ["did you mean env", "did you mean env", "unknown event type"].map((part) => [expect.stringContaining(part)]),
  );
});

test("a definition outside any project is checked like a named file, with the event types beside it", async () => {
  const editor = editorIn(folderWith({ "a.md": "", [TYPE]: deployType("env") }));
  editor.edit("a.md", ON_DEPLOY);
  expect(await editor.problems("a.md")).toEqual([]);
  editor.edit(TYPE, deployType("in"));
  expect(await editor.problems(TYPE)).toEqual([expect.stringContaining("choose another name")]);
  expect(await editor.problems("a.md")).toEqual([expect.stringContaining("unknown event type")]);
  editor.edit("a.md", "---\ntrig");
  expect(await editor.problems("a.md")).toEqual([expect.stringContaining("never closed")]);
});

test("whatever is done to an example, its problems are those of check, and any cursor gets an answer", async () => {
  const sources = globSync(["examples/**/*.md", "actions/*.md", "!**/README.md"]).sort();
  const placeOf = (file: string) =>
    file.replace("examples/event-types", "event-types").replace("examples", "activity-definitions");
  const examples = Object.fromEntries(sources.map((file) => [placeOf(file), readFileSync(file, "utf8")]));
  examples["policy.yaml"] = 'sources:\n  ./activity-definitions:\n    write: ["*/*"]\n    approval: never\n';
  // Of the definitions, only the one in question is there, beside one that stays open.
  const vocabulary = Object.entries(examples).filter(([file]) => !file.startsWith("activity-definitions"));
  const root = folderWith({ ...Object.fromEntries(vocabulary), [A]: definition() });
  const editor = editorIn(root);
  editor.edit(A, definition());
  const inserted = fc.constantFrom(
    "",
    "\n",
    "\r\n",
    '"',
    "{{ event.",
    "[",
    ": ",
    "```",
    "---\n",
    "😀",
    "\t",
    "- ",
    ".(",
  );
  const place = fc.noBias(fc.nat(10_000));
  const mangling = fc.record({
    at: place,
    cut: fc.constantFrom(0, 1, 7, 60, 9999),
    inserted,
    cursors: fc.array(place, { minLength: 1, maxLength: 1 }),
  });

  await fc.assert(
    fc.asyncProperty(
      fc.noBias(fc.constantFrom(...Object.keys(examples))),
      mangling,
      async (file, { at, cut, inserted, cursors }) => {
        const start = at % examples[file].length;
        const text = examples[file].slice(0, start) + inserted + examples[file].slice(start + cut);
        for (const cursor of [start + inserted.length, ...cursors.map((one) => one % (text.length + 1))]) {
          const marked = text.slice(0, cursor) + AT + text.slice(cursor);
          expect(JSON.stringify([editor.complete(file, marked), editor.hover(file, marked)])).not.toContain("zqcursor");
        }
        const diagnostics = await editor.diagnostics(file);

        writeFileSync(join(root, file), text);
        const { problems } = readWorkspace(loadSettings({}, root));
        if (file.startsWith("activity-definitions")) rmSync(join(root, file));
        else writeFileSync(join(root, file), examples[file]);
        editor.close(file);
        await editor.session.settled();
        const lines = text.split(/\r\n?|\n/);
        expect(diagnostics).toMatchObject(
          problems
            .filter((problem) => resolve(problem.file) === join(root, file))
            .map(({ line, column, severity, message }) => ({
              message: message.replaceAll(`${root}/`, ""),
              severity: severity === "error" ? 1 : 2,
              range: {
                start: {
                  line: line - 1,
                  ...(column && { character: Math.min(column - 1, lines[line - 1].trimEnd().length) }),
                },
              },
            })),
        );
      },
    ),
    { seed: 7, numRuns: 25 },
  );
});
