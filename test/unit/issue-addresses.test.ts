import fc from "fast-check";
import { expect, test } from "vitest";
import { html } from "../../src/console/view/html.ts";
import { message } from "../../src/console/view/parts.ts";
import { createSubjectReader } from "../../src/language/events/claimed-subject.ts";
import { showValue } from "../../src/language/expressions/expression.ts";
import { subjectOf } from "../../src/operations/event-subject.ts";
import { issueAddressOf } from "../../src/operations/explain/address.ts";
import { kindOf } from "../../src/trackers/registry.ts";

const name = fc.oneof(
  fc.stringMatching(/^[a-z][a-z0-9_-]{0,8}$/),
  fc.constantFrom("issues", "pull", "pulls", "my.app"),
);

test("an address names its issue with any tab, anchor, query or letter case, and no other", () => {
  const part = fc.constantFrom("/issues/", "/pull/", "/pulls/", "/-/issues/", "/-/work_items/", "/-/merge_requests/");
  const tail = fc.constantFrom(
    "",
    "/",
    "/files",
    "/commits/1234567",
    ".diff",
    "#comment-3",
    "?a=/issues/9",
    "/files?w=1#r7",
  );
  const copies = fc.constantFrom(
    String,
    (url) => url.toUpperCase(),
    (url) => url.slice("https://".length),
  );
  fc.assert(
    fc.property(
      fc.constantFrom("", "/git"),
      name,
      name,
      part,
      fc.integer({ min: 1 }),
      tail,
      copies,
      (base, owner, app, part, number, tail, copy) => {
        const [repo, page] = [`${owner}/${app}`, `https://git.example${base}/${owner}/${app}${part}${number}`];
        const address = issueAddressOf(copy(page + tail), undefined);
        expect(address).toMatchObject({ number, repos: expect.arrayContaining([repo]) });
        expect(address.matches({ tracker: "gitea", repo, page })).toBe(true);
        expect(address.matches({ tracker: "gitea", repo, page: page.replace("git.", "other.") })).toBe(false);
      },
    ),
    { seed: 18, numRuns: 300 },
  );
});

test.each([
  "",
  "acme/app",
  "https://git.example/acme/app",
  "https://git.example/issues/7",
  "a".repeat(1e6),
  "https://g/a/b/issues/7x",
])("%#: other text is no address", (text) => expect(issueAddressOf(text, undefined)).toBeNull());

test("trackers are told apart by name, by their URL, and on GitLab issues from merge requests", () => {
  const trackers = [
    { name: "work", kind: kindOf("gitea"), values: { url: "http://inner:3000/git" } },
    { name: "gitlab", kind: kindOf("gitlab"), values: { url: "https://lab.example" } },
  ];
  const mentions = [
    { tracker: "work", page: "https://outer.example/acme/app/pulls/7" },
    { tracker: "gitlab", page: "https://lab.example/acme/app/-/issues/7" },
    { tracker: "gitlab", page: "https://lab.example/acme/app/-/merge_requests/7" },
    { tracker: "gitlab", page: undefined, isPull: true },
  ];
  const found = (text: string) =>
    mentions.flatMap((one, index) =>
      issueAddressOf(text, trackers).matches({ ...one, repo: "acme/app" }) ? index : [],
    );
  expect(found("https://outer.example/acme/app/issues/7")).toEqual([0]);
  expect(found("http://inner:3000/git/acme/app/issues/7")).toEqual([0]);
  expect(found("https://lab.example/acme/app/-/work_items/7")).toEqual([1]);
  expect(found("https://lab.example/acme/app/-/merge_requests/7/diffs")).toEqual([2, 3]);
  expect([found("acme/app#7"), found("work:acme/app#7"), found("acme/app!7")]).toEqual([[0, 1], [0], [2, 3]]);
});

test("of a refused delivery only a well-formed repository, number and address are kept", () => {
  const read = (route: string, payload: unknown) => createSubjectReader()(route, Buffer.from(JSON.stringify(payload)));
  const page = "https://git.example/acme/app/issues/7";
  const sound = { repository: { full_name: "acme/app" }, issue: { number: 7, html_url: page, title: "Secret" } };
  expect(read("forgejo", sound)).toEqual({ repo: "acme/app", number: 7, page });
  expect(read("github", { ...sound, issue: { number: 7, html_url: "javascript:alert(1)" } })).toEqual({
    repo: "acme/app",
    number: 7,
  });
  expect(read("github", { ...sound, issue: { number: 1e30 } })).toEqual({ repo: "acme/app" });
  for (const payload of [
    null,
    [],
    { ...sound, repository: { full_name: "Call us at\0 once/x" } },
    { ...sound, pad: "x".repeat(6e5) },
  ]) {
    expect(read("gitea", payload)).toEqual({});
  }
  const url = "https://lab.example/a/b/c/-/merge_requests/4";
  const note = {
    project: { path_with_namespace: "a/b/c" },
    merge_request: { iid: 4 },
    object_attributes: { iid: 9, url: `${url}#note_1` },
  };
  expect(read("gitlab", { ...note, object_kind: "note" })).toEqual({ repo: "a/b/c", number: 4, page: url });
  expect(read("gitlab", { ...note, object_kind: "pipeline" })).toEqual({ repo: "a/b/c" });
});

test("a message keeps the values that it quotes, and shows invisible characters", () => {
  const text = (said: string) =>
    html`${message(said)}`.markup
      .replace(/<\/?span[^>]*>/g, "")
      .replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(..."`\"'\\ a"), maxLength: 200, size: "max" }), (value) => {
      const said = `event.title == 'the \`a\`' is false: event.title is ${showValue(value)}, event.body is ${showValue(value)}`;
      expect(text(said)).toBe(said);
    }),
    { seed: 18 },
  );
  expect(text(`The key's "a \`b\`" is held. Run \`release 1\`, the task's id.`)).toContain(
    '"a `b`" is held. Run <code>release 1</code>',
  );
  expect(showValue("a\u00a0b\u200b 👩‍💻")).toBe('"a\\u00a0b\\u200b 👩‍💻"');
});

test.each([
  [{ issue_number: 7, issue_title: "A  b", label: "bug" }, "#7 A  b (bug)"],
  [{ branch: "main", head_message: "Mend it\n\nAt length" }, "main: Mend it"],
  [{ repo_full_name: "acme/app", job: "lint", ok: false, parts: [] }, "job: lint, ok: false"],
  [{ repo_full_name: "acme/app" }, null],
])("the subject of %j", (attributes, subject) => expect(subjectOf(attributes)).toBe(subject));
