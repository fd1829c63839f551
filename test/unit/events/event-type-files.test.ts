import { copyFileSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { BUILT_IN_FOLDER } from "../../../src/language/events/precompiled.ts";
import { eventTypeFolders, readEventTypes } from "../../../src/language/events/registry.ts";
import { KINDS } from "../../../src/trackers/registry.ts";
import { builtInTypes, readEventTypeFile } from "../../support/deliveries.ts";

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
    const names = ["shared", ...eventTypes.map(({ type }) => `${type}.md`)];
    expect(names.sort()).toEqual(readdirSync(BUILT_IN_FOLDER).sort());
  });

  test("have the same attributes on every forge", () => {
    const forges = KINDS.filter(({ forge }) => forge).map(({ name }) => name);
    const first = new Map();
    for (const { type, attributes } of builtInTypes.values()) {
      const [forge, name] = type.split(/\.(.*)/);
      if (!forges.includes(forge)) continue;
      if (!first.has(name)) first.set(name, attributes);
      expect(attributes, type).toEqual(first.get(name));
      expect(Object.keys(attributes)).toEqual(expect.arrayContaining(["repo_full_name", "private", "sender"]));
    }
    expect(first.size).toBeGreaterThan(18);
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

  test("a file takes the place of a type that an earlier release did not have, also while it is broken", () => {
    const type = "gitea.issue.assigned";
    const read = (text) => readEventTypes([folderWith({ "mine.md": text.replace("deploy.finished", type) })]);
    const { eventTypes, problems } = read(FILE);
    expect([eventTypes.filter((one) => one.type === type), problems]).toMatchObject([
      [{ publisher: "acme/deployer" }],
      [],
    ]);
    expect(read(FILE.replace("service: string", "service: text!")).broken).toContain(type);
  });

  describe("with shared files", () => {
    const SHARED = `---
shared: deploy
attributes:
  service: string
---
\`\`\`mapping
source: deployer
for_each: payload.all
attributes:
  service: item.name
\`\`\`
`;
    const TYPE = `---
type: deploy.failed
publisher: acme/deployer
include: deploy
attributes:
  why: string
---
\`\`\`mapping
source: deployer
attributes:
  why: item.error
\`\`\`
`;
    const readWith = (files) => readEventTypes([folderWith({ "a.md": TYPE, "b.md": SHARED, ...files })]);
    const mine = ({ eventTypes }) => eventTypes.find(({ type }) => type === "deploy.failed");

    test("a type takes their attributes, and their mapping for its source", () => {
      const result = readWith({});
      expect(result).toMatchObject({ problems: [], broken: [] });
      expect(added(result)).toEqual(["deploy.failed"]);
      expect(Object.keys(mine(result).attributes)).toEqual(["service", "why"]);
      expect(mine(result).mappings).toMatchObject([
        { for_each: "payload.all", attributes: { service: "item.name", why: "item.error" } },
      ]);
    });

    test("what the type says itself comes first", () => {
      const own = TYPE.replace("  why: item.error", "  why: item.error\n  service: item.id\nfor_each: payload.failed");
      expect(mine(readWith({ "a.md": own })).mappings).toMatchObject([
        { for_each: "payload.failed", attributes: { service: "item.id" } },
      ]);
    });

    test("a user's type may include a built-in one", () => {
      const own = TYPE.replace("include: deploy", "include: github.issue").replace(
        "source: deployer",
        "source: github",
      );
      const { attributes, mappings } = mine(readWith({ "a.md": own.replace("item.", "payload.") }));
      expect(attributes).toMatchObject(builtInTypes.get("github.issue.opened").attributes);
      expect(mappings[0].attributes).toMatchObject({ issue_title: "payload.issue.title", why: "payload.error" });
    });

    test.each([
      ["a.md", "include: deploy", "include: deplyo", [["a.md", 4, 'did you mean "deploy"?']]],
      [
        "b.md",
        "item.name",
        "1 + 1",
        [
          ["a.md", 4, "deploy has an error"],
          ["b.md", 10, '"service" must be'],
        ],
      ],
      [
        "b.md",
        "  service: item",
        "  servce: item",
        [
          ["a.md", 4, "has an error"],
          ["b.md", 10, 'did you mean "service"'],
        ],
      ],
      [
        "b.md",
        "attributes:",
        "include: deploy\nattributes:",
        [
          ["a.md", 4, "has an error"],
          ["b.md", 3, "include itself"],
        ],
      ],
      [
        "b.md",
        "shared: deploy",
        "shared: forge",
        [
          ["a.md", 4, "there is no file"],
          ["b.md", 2, "forge is built in"],
        ],
      ],
      ["b.md", "  service: string", "  service: string\n  host: string", [["a.md", 10, '"host" has no expression']]],
    ])("%s with %j as %j breaks the type, and says where", (name, right, wrong, expected) => {
      const result = readWith({ [name]: (name === "a.md" ? TYPE : SHARED).replace(right, wrong) });
      expect(result.broken).toContain("deploy.failed");
      for (const [file, line, message] of expected) {
        expect(result.problems).toContainEqual(
          expect.objectContaining({
            file: expect.stringContaining(file),
            line,
            message: expect.stringContaining(message),
          }),
        );
      }
    });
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
