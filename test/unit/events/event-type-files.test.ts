import { copyFileSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { readEventTypeFile } from "../../../src/language/events/event-type-file.ts";
import { BUILT_IN_FOLDER } from "../../../src/language/events/precompiled.ts";
import { eventTypeFolders, readEventTypes } from "../../../src/language/events/registry.ts";
import { builtInTypes } from "../../support/deliveries.ts";

const FILE = `---
type: deploy.finished
publisher: acme/deployer
attributes:
  service: string
  hosts: { type: list<string>, description: Where it runs }
---
# A deployment

A service was
deployed.

\`\`\`mapping
source: deployer
when: payload.done
attributes:
  service: payload.name
  hosts: payload.hosts
\`\`\`
`;
const read = (text) => readEventTypeFile("a.md", Buffer.from(text));

describe("the built-in types", () => {
  test("have no problems, and each is named for its file", () => {
    const { eventTypes, problems } = readEventTypes([]);
    expect(problems).toEqual([]);
    expect(eventTypes.map(({ type }) => `${type}.md`).sort()).toEqual(readdirSync(BUILT_IN_FOLDER).sort());
  });

  test("have the same attributes for Gitea and GitHub", () => {
    const gitea = [...builtInTypes.values()].filter(({ type }) => type.startsWith("gitea."));
    expect(gitea).toHaveLength(16);
    for (const { type, attributes } of gitea) {
      expect(builtInTypes.get(type.replace("gitea.", "github.")).attributes, type).toEqual(attributes);
      expect(Object.keys(attributes)).toEqual(expect.arrayContaining(["repo_full_name", "private", "sender"]));
    }
  });
});

describe("a file", () => {
  test("gives its type", () => {
    expect(read(FILE).eventType).toMatchObject({
      type: "deploy.finished",
      version: 1,
      description: "A service was deployed.",
      attributes: {
        service: { type: { kind: "string" }, optional: false },
        hosts: { type: { kind: "list", of: { kind: "string" } }, description: "Where it runs" },
      },
      mappings: [{ source: "deployer", when: "payload.done", identity: null }],
    });
  });

  test("is the same with a BOM and CRLF", () => {
    expect(read(`\ufeff${FILE.replaceAll("\n", "\r\n")}`)).toEqual(read(FILE));
  });

  test.each([
    ["publisher: acme/deployer", "publishr: acme/deployer", 3, 'did you mean "publisher"?'],
    ["service: string", "service: text", 5, '"text" is not a type'],
    ["service: string", "service: string\n  run-id: int", 6, "could not write event.run-id"],
    ["source: deployer", "source: forgejo", 14, 'write "gitea"'],
    ["source: deployer", "source: My Deployer", 14, "part of a URL"],
    ["source: deployer", "source: gitea-previous", 14, "rotating"],
    ["when: payload.done", "when: paylod.done", 15, "payload"],
    ["when: payload.done", "when: payload.done &&", 15, ""],
    ["when: payload.done", "when: item.done", 15, "item"],
    ["when: payload.done", "when: size(payload)", 15, '"when" must be'],
    ["when: payload.done", "events: [deploy]", 15, "only a forge"],
    ["when: payload.done", "identity: payload.id\nfor_each: payload.all", 15, "must read item"],
    ["when: payload.done", "incomplete: { service: true }", 15, "not a list attribute"],
    ["  service: payload.name\n", "", 16, '"service" has no expression'],
    ["service: payload.name", "servce: payload.name", 17, 'did you mean "service"?'],
    ["service: payload.name", "service: 1 + 1", 17, '"service" must be'],
  ])("with %j as %j has a problem in line %i", (right, wrong, line, message) => {
    expect(read(FILE.replace(right, wrong))).toMatchObject({
      eventType: null,
      problems: [{ file: "a.md", line, severity: "error", message: expect.stringContaining(message) }],
    });
  });

  test("that is edited anywhere gives a type or an error", () => {
    const property = fc.property(fc.nat(FILE.length), fc.nat(8), fc.string({ maxLength: 4 }), (at, cut, text) => {
      const { eventType, problems } = read(FILE.slice(0, at) + text + FILE.slice(at + cut));
      expect(eventType === null).toBe(problems.some(({ severity }) => severity === "error"));
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe("folders", () => {
  function folderWith(files) {
    const folder = mkdtempSync(join(tmpdir(), "event-types-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    return folder;
  }
  const added = ({ eventTypes }) => eventTypes.map(({ type }) => type).filter((type) => !builtInTypes.has(type));

  test("a broken file is named, and the others are read", () => {
    const result = readEventTypes([folderWith({ "good.md": FILE, "bad.type.md": "no frontmatter" })]);
    expect(added(result)).toEqual(["deploy.finished"]);
    expect(result).toMatchObject({ broken: ["bad.type"], problems: [{ line: 1 }], unreadable: [] });
  });

  test.each([
    ["type: deploy.finished", "type: gitea.push", 2, "built in, and cannot be replaced"],
    ["acme/deployer", "activity-core", 3, "the product itself"],
    ["acme/deployer", "gitea/webhook", 3, "need a mapping with the source gitea"],
  ])("a file may not turn %j into %j", (own, taken, line, message) => {
    const result = readEventTypes([folderWith({ "mine.md": FILE.replace(own, taken) })]);
    expect(result.problems).toMatchObject([{ line, message: expect.stringContaining(message) }]);
    expect(result.eventTypes).toEqual([...builtInTypes.values()]);
    expect(result.broken).not.toContain("gitea.push");
  });

  test("a file may add a type to a forge", () => {
    const text = FILE.replace("acme/deployer", "gitea/webhook").replace("source: deployer", "source: gitea");
    expect(added(readEventTypes([folderWith({ "mine.md": text })]))).toEqual(["deploy.finished"]);
  });

  test("of two files for one type the first is kept", () => {
    const { problems } = readEventTypes([folderWith({ "a.md": FILE, "b.md": FILE.replace(".done", ".ok") })]);
    expect(problems).toMatchObject([
      { file: expect.stringMatching(/b\.md$/), message: expect.stringMatching(/a\.md/) },
    ]);
  });

  test("the built-in folder, or an unchanged copy of a file, is no clash", () => {
    const folder = folderWith({});
    copyFileSync(join(BUILT_IN_FOLDER, "gitea.push.md"), join(folder, "gitea.push.md"));
    expect(readEventTypes([BUILT_IN_FOLDER, folder]).problems).toEqual([]);
  });

  test("./event-types may be missing, but not a listed folder", () => {
    const root = folderWith({});
    const result = readEventTypes(eventTypeFolders({ root, EVENT_TYPE_DIRS: ["gone"] }));
    expect(result).toMatchObject({ unreadable: [join(root, "gone")], problems: [{ severity: "error" }] });
  });
});
