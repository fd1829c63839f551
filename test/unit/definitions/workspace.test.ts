import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { definitionSources, readDefinitions, readWorkspace } from "../../../src/language/workspace.ts";
import { builtIn, fence, folderWith, markdown, settingsAt } from "../../support/definitions.ts";

const good = (frontmatter = "", body = "task: { title: a, repo: acme/app }") =>
  markdown(`trigger: { type: manual }\n${frontmatter}`, fence("rule", `id: a\n${body}`));
const read = (root, ...folders) => readDefinitions(definitionSources(settingsAt(root, ...folders)), builtIn);
const ids = ({ definitions }) => definitions.map(({ id }) => id);

it("reads Markdown in subfolders, and leaves out a README and what editors leave behind", async () => {
  const leftovers = [
    "README.md",
    "team/readme.MD",
    "a.md~",
    "a.md.orig",
    ".#a.md",
    "#a.md#",
    "._a.md",
    ".git/x.md",
    "push.json",
  ];
  const root = folderWith({
    "activity-definitions/a.md": good(),
    "activity-definitions/team/b.MD": good(),
    "activity-definitions/team/c.markdown": good(),
    ...Object.fromEntries(leftovers.map((name) => [`activity-definitions/${name}`, "not a definition"])),
  });
  expect(await read(root)).toMatchObject({
    problems: [],
    definitions: [{ id: "a" }, { id: "b", file: "team/b.MD" }, { id: "c" }],
  });
});

it("reports a file that is no definition, and reads the others", async () => {
  const result = await read(
    folderWith({
      "activity-definitions/a.md": good(),
      "activity-definitions/b.md.txt": good(),
      "activity-definitions/notes.md": "# Notes",
      "activity-definitions/wrong.md": good("status: live"),
    }),
  );
  expect(ids(result)).toEqual(["a"]);
  expect(result.broken).toEqual([
    { source: "./activity-definitions", file: "notes.md", id: null },
    { source: "./activity-definitions", file: "wrong.md", id: "wrong" },
  ]);
  expect(result.problems.map(({ severity }) => severity)).toEqual(["warning", "error", "error"]);
});

it("counts both files of a duplicate id as broken, and names both places", async () => {
  const root = folderWith({ "activity-definitions/a.md": good(), "other/b.md": good("id: a"), "other/c.md": good() });
  const result = await read(root, "other");
  expect(ids(result)).toEqual(["c"]);
  expect(result.problems).toHaveLength(2);
  for (const { message } of result.problems) {
    expect(message).toContain("a.md:1");
    expect(message).toContain("b.md:3");
  }
});

it("lets only one definition have an old id", async () => {
  const result = await read(
    folderWith({ "activity-definitions/a.md": good(), "activity-definitions/b.md": good("renamed_from: a") }),
  );
  expect(ids(result)).toEqual(["a"]);
  expect(result.problems[0].message).toContain("still belongs to");
});

it("warns of a call to a definition that no file has", async () => {
  const result = await read(
    folderWith({ "activity-definitions/a.md": good("", "steps: { action: definition.run, with: { id: b } }") }),
  );
  expect(result).toMatchObject({ definitions: [{ id: "a" }], problems: [{ severity: "warning" }] });
});

it("tells a missing default folder from an empty one, and from a missing listed one", async () => {
  const root = folderWith({ "a-file": "" });
  expect(await read(root)).toMatchObject({ missing: ["./activity-definitions"], unreadable: [], problems: [] });
  mkdirSync(join(root, "activity-definitions"));
  expect(await read(root)).toMatchObject({ missing: [], unreadable: [], problems: [] });
  expect(await read(root, "gone", "a-file")).toMatchObject({ unreadable: ["./gone", "./a-file"], problems: [{}, {}] });
});

it("follows links once, and takes a dead one for a part that cannot be read", async () => {
  const root = folderWith({ "activity-definitions/a.md": good(), "elsewhere/b.md": good() });
  symlinkSync(".", join(root, "activity-definitions/loop"));
  symlinkSync("../elsewhere", join(root, "activity-definitions/linked"));
  symlinkSync("gone", join(root, "activity-definitions/dead.md"));
  expect(await read(root)).toMatchObject({
    definitions: [{ id: "a" }, { id: "b" }],
    broken: [{ file: "dead.md" }],
    unreadable: [],
  });
  symlinkSync("gone", join(root, "activity-definitions/team"));
  expect((await read(root)).unreadable).toEqual(["./activity-definitions"]);
});

it("takes all spellings of a folder for one source, and leaves an inner source its files", async () => {
  const root = folderWith({ "activity-definitions/team/a.md": good(), "other/b.md": good() });
  symlinkSync("other", join(root, "alias"));
  const folders = [
    "other/",
    "./other",
    join(root, "other"),
    "alias",
    "activity-definitions",
    "activity-definitions/team",
  ];
  expect(await read(root, ...folders)).toMatchObject({
    problems: [],
    definitions: [
      { id: "b", source: "./other" },
      { id: "a", source: "./activity-definitions/team" },
    ],
  });
});

it("puts a source's prefix before its ids", async () => {
  const path = folderWith({ "a.md": good("renamed_from: old") });
  expect((await readDefinitions([{ name: "ops", path, prefix: "ops" }], builtIn)).definitions).toMatchObject([
    { id: "ops.a", renamed_from: ["ops.old"] },
  ]);
});

it("reads only the paths that are named, each once", () => {
  const root = folderWith({
    "activity-definitions/team/a.md": good(),
    "drafts/b.md": good(),
    "docs/notes.md": "# Notes",
  });
  const at = (...paths) => readWorkspace(settingsAt(root), paths);
  expect(at("drafts", "./drafts/b.md", "README.md")).toMatchObject({ problems: [], definitions: [{ id: "b" }] });
  expect(at(".")).toMatchObject({ problems: [], definitions: [{ id: "a" }] });
  expect(at("activity-definitions/team/a.md").definitions).toMatchObject([
    { source: "./activity-definitions", file: "team/a.md" },
  ]);
  expect(at("gone.md").problems).toMatchObject([{ message: "there is no such file" }]);
});
