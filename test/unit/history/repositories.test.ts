import fc from "fast-check";
import { expect, test } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { parseRepositories, repositoryKey } from "../../../src/language/repositories.ts";

const plain = { credentials: null, branch: null, folder: "activity-definitions" };

test.each([
  ["ops=https://git.example/acme/ops.git", { ...plain, name: "ops", url: "https://git.example/acme/ops.git" }],
  [" Ops = https://git.example/a/b#live ,\r\n", { ...plain, name: "ops", branch: "live" }],
  ["a=git@git.example:acme/ops.git#release/1:./rules/x/", { url: "git@git.example:acme/ops.git", folder: "rules/x" }],
  [
    "a=ssh://git@git.example:2222/acme/ops#:.",
    { url: "ssh://git@git.example:2222/acme/ops", branch: null, folder: "" },
  ],
  ["a=../ops#refs/heads/main", { url: "../ops", branch: "main" }],
  ["a=file:///srv/ops.git", { url: "file:///srv/ops.git" }],
  ["a=https://bot:p%40ss=@git.example/a/b", { url: "https://git.example/a/b", credentials: "bot:p@ss=" }],
])("reads %j", (text, expected) => {
  expect(parseRepositories(text)).toMatchObject([expected]);
});

test.each([
  ["https://bot:hunter22@git.example/a/b", "entry 1 must have the form"],
  ["a=/x, a.b=/y", "entry 2 needs a name"],
  [`${"a".repeat(41)}=/x`, "at most 40"],
  ["a=/x A=/y", "the name a is used twice"],
  ["a=--upload-pack=x", "needs an https://"],
  ["a=ext::command", "needs an https://"],
  ["a=ftp://git.example/a", "needs an https://"],
  ["a=/x#-b", "has a branch"],
  ["a=/x#main:../y", "leads out"],
])("refuses %j, without repeating it", (text, message) => {
  const load = () => loadSettings({ ACTIVITY_DEFINITION_REPOS: text }, "/nowhere");
  expect(load).toThrow(message);
  expect(load).not.toThrow("hunter22");
});

test("a password never stays in the address", () => {
  fc.assert(
    fc.property(fc.string({ minLength: 1 }), (password) => {
      const [entry] = parseRepositories(`a=https://bot:${encodeURIComponent(password)}@git.example/a/b`);
      expect(entry).toMatchObject({ url: "https://git.example/a/b", credentials: `bot:${password}` });
    }),
    { seed: 1 },
  );
});

test("the addresses of one repository have one key", () => {
  const addresses = [
    "https://bot:secret@Git.example/Acme/ops.git/",
    "git@git.example:acme/ops.git",
    "ssh://git@git.example:2222/acme/ops",
    "git.example/acme/ops",
  ];
  expect(new Set(addresses.map(repositoryKey))).toEqual(new Set(["git.example/acme/ops"]));
});
