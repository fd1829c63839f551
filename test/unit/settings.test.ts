import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { folderWith } from "../support/definitions.ts";

test("a folder named .env holds no settings", () => {
  const root = folderWith({});
  mkdirSync(join(root, ".env"));
  expect(loadSettings({}, root).PORT).toBe(8080);
});

test("a .env that cannot be read is not taken for an empty one", () => {
  const root = folderWith({});
  symlinkSync(".env", join(root, ".env"));
  expect(() => loadSettings({}, root)).toThrow(/^Cannot read the settings in .*\.env/);
});

test.each([
  ["TRACKER_TIMEOUT_SECONDS", "9999999"],
  ["LLM_TIMEOUT_SECONDS", "9999999"],
])("%s=%s, which no timer can take, is refused", (name, value) => {
  expect(() => loadSettings({ [name]: value }, folderWith({}))).toThrow(name);
});

test("a timeout with a fraction is rounded up to what a timer takes", () => {
  const { TRACKER_TIMEOUT_SECONDS } = loadSettings({ TRACKER_TIMEOUT_SECONDS: "2.01" }, folderWith({}));
  expect(TRACKER_TIMEOUT_SECONDS * 1000).toBe(2125);
});

function variablesOf(content: string | Buffer) {
  const root = folderWith({});
  writeFileSync(join(root, ".env"), content);
  return loadSettings({}, root).variables;
}

const TIDY = '# Ours\nPORT=9000\n\nGITEA_TOKEN="a#b é"\nKEY="one\n# two"\nHOST=::1\n';
const utf16 = Buffer.from(`\ufeff${TIDY.replaceAll("\n", "\r\n")}`, "utf16le");

test.each([
  ["as it is", TIDY],
  ["a BOM", `\ufeff${TIDY.slice(7)}`],
  ["CRLF", TIDY.replaceAll("\n", "\r\n")],
  ["CR", TIDY.replaceAll("\n", "\r")],
  ["UTF-16", utf16],
  ["big-endian UTF-16", Buffer.from(utf16).swap16()],
  ["lines of only spaces", TIDY.replace("\n\n", "\n   \n\t\n\u00a0\n")],
  ["no last line break", TIDY.trim()],
  ["indented lines", TIDY.replace(/^(?=[A-Z]|# Ours)/gm, " \t")],
  ["export", TIDY.replace(/^(?=[A-Z])/gm, "export  ")],
  ["spaces around = and after values", TIDY.replaceAll("=", " = ").replace(/(?<=[01"])$/gm, " \t")],
  ["comments after values", TIDY.replace(/(?<=[01"])$/gm, ' # it\'s "A=1" #2')],
  ["a comment with an odd quote", `# A="\n${TIDY}`],
  ["a comment in Latin-1", Buffer.concat([Buffer.from("# für uns\n", "latin1"), Buffer.from(TIDY)])],
  ["an earlier value, and an empty one", `PORT=1\nEMPTY= #none\n${TIDY}`],
])("a .env with %s", (_name, content) => {
  expect(variablesOf(content)).toEqual({ PORT: "9000", GITEA_TOKEN: "a#b é", KEY: "one\n# two", HOST: "::1" });
});

test.each([
  ["GITEA_TOKEN hunter2", "write NAME=value"],
  ["hunter2", "write NAME=value"],
  ["GITEA TOKEN=hunter2", "write NAME=value"],
  ["set GITEA_TOKEN=hunter2", "write NAME=value"],
  ["\u200bGITEA_TOKEN=hunter2", "write NAME=value"],
  ['A B="hunter2\nC=d"', "write NAME=value"],
  ["GITEA_TOKEN='hunter2", "GITEA_TOKEN has no closing quote"],
  ['GITEA_TOKEN="hunter2', "GITEA_TOKEN goes on after its closing quote"],
  ['GITEA_TOKEN="hunter2\\"s"', "GITEA_TOKEN goes on after its closing quote"],
  ["GITEA_TOKEN=“hunter2”", "curly quote"],
  ["GITEA_TOKEN=hunter2#s", "GITEA_TOKEN has a #"],
  ["GITEA_TOKEN=#hunter2", "GITEA_TOKEN has a #"],
  [Buffer.from("GITEA_TOKEN=hunter2ü", "latin1"), "not UTF-8"],
  [Buffer.from("GITEA_TOKEN=hunter2", "utf16le"), "not UTF-8"],
])("the line %s is named, and its value is not shown", (line, cause) => {
  const read = () => variablesOf(Buffer.concat(['A="1\n2"\n \n', line, '\nB="3"\n'].map((part) => Buffer.from(part))));
  expect(read).toThrow(new RegExp(`\\.env, line 4: .*${cause}`));
  expect(read).not.toThrow("hunter2");
});

test("a tidy .env means what it means to Node's own reader", () => {
  const textOf = (characters: string) => fc.string({ unit: fc.constantFrom(...characters) });
  const value = fc.oneof(
    textOf("anr\\$={}:/é ").map((text) => `x${text}`),
    textOf("anr\\$=# '\n").map((text) => `"x${text}x"`),
    textOf('anr\\$=# "\n').map((text) => `'x${text}x'`),
  );
  const line = fc.tuple(fc.constantFrom("A", "B_1", "export C"), value, fc.constantFrom("", " # note", "# note"));
  const file = fc.array(line).map((lines) => lines.map(([name, text, end]) => `${name}=${text}${end}\n`).join(""));
  fc.assert(
    fc.property(file, (text) => void expect(variablesOf(text)).toEqual({ ...parseEnv(text) })),
    { seed: 1, numRuns: 200 },
  );
});
