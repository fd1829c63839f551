import fc from "fast-check";
import { afterAll, afterEach, describe, expect, it } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { clientOf } from "../../../src/trackers/configure.ts";
import { inertBody } from "../../../src/trackers/gitlab/inert.ts";
import { plainBody } from "../../../src/trackers/gitlab/plain-text.ts";
import { forgeContract } from "../../support/contract/forge.ts";
import { sinkContract } from "../../support/contract/sink.ts";
import { call, failure, task, throughProxy } from "../../support/contract/world.ts";
import { startFakeGitLab } from "../../support/fake-gitlab/index.ts";
import { COMMANDS, extractCommands } from "../../support/fake-gitlab/quick-actions.ts";
import { LEVELS } from "../../support/fake-gitlab/state.ts";
import { freshProject, worldOf } from "../../support/fake-gitlab/world.ts";

const gitlab = await startFakeGitLab();
afterAll(() => gitlab.close());
afterEach(() => void Object.assign(gitlab, { premium: true, plan: "default", community: false, diffLimit: 1000 }));

const world = worldOf(gitlab);
describe("the sink's contract", () => sinkContract(world));
describe("the forge's contract", () => forgeContract(world));

const the = throughProxy(world);
const ANY = { state: "open", labels: [], author: null, assignee: null } as const;
const isGitLab = ({ name }) => name === "gitlab";
const shown = (text: string) => text.replaceAll("\u200b", "¦");

/** A project with an issue and a merge request that both have the number 1. */
function withBoth(fields = {}, group?: string) {
  const project = freshProject(gitlab, {}, group);
  const issue = gitlab.open(project, "issues", { title: "An issue" }, "ana");
  const merge = gitlab.open(project, "merge_requests", { title: "A change", ...fields }, "ana");
  const ofIssue = { repo: project.path, number: 1 };
  return { project, issue, merge, ofIssue, ofMerge: { ...ofIssue, is_pull_request: true } };
}

describe("text stays text", () => {
  const command = fc
    .tuple(fc.mixedCase(fc.constantFrom(...COMMANDS)), fc.constantFrom("", " acme/public", "\t", " \r"), fc.nat(9))
    .map(([name, rest, at]) => `/${name.slice(0, at)}${at % 3 ? "" : "\r"}${name.slice(at)}${rest}`);
  const other = fc.constantFrom(
    ..."```|~~~|>>>|`|<div>|</div>|<!--|-->|> |- [ ] |    |\r|\u200b|word|/usr/bin|~bug|&3".split("|"),
  );
  const line = fc.tuple(fc.oneof(command, other), fc.constantFrom("\n", "\n", "\n\n", "\r\n", "\n\r", "\r", "", " "));
  const text = fc.array(line, { maxLength: 12 }).map((lines) => lines.flat().join(""));

  it("no text holds a quick action for an old or a new GitLab, also when it replaces itself", () => {
    let dangerous = 0;
    const property = fc.property(text, (given) => {
      dangerous += Math.sign(extractCommands(given).commands.length);
      for (const written of [inertBody(given), inertBody(given, { replaces: given, closes: true })]) {
        expect([...extractCommands(written).commands, ...extractCommands(written, "old").commands]).toEqual([]);
      }
      expect(plainBody(inertBody(given))).toBe(given.replace(/\r\n?/g, "\n").trimEnd());
    });
    fc.assert(property, { seed: 17, numRuns: 1000 });
    expect(dangerous).toBeGreaterThan(200);
  });

  it.each(["\u200b", "~a ", "/a\n", "fixes a", "&#00"])("the longest text of %j is quick, and still fits", (unit) => {
    const written = inertBody(unit.repeat(the.sink.limits.body / unit.length), { closes: true });
    expect(Buffer.byteLength(written)).toBeLessThan(1_000_000);
    expect(plainBody(written).length).toBeLessThanOrEqual(the.sink.limits.body);
  });

  it("each kind of write is inert, and reads back as it was asked for", async () => {
    const { project, ofMerge } = withBoth();
    const body = "Log:\n```\nopen fence\n```\n/MOVE acme/public\n\n/close";
    const { draft, attempt } = task({ body });
    const { issue } = await the.sink.createIssue(project.path, draft, attempt);
    expect(issue.body).toBe(draft.body);
    for (const ref of [issue, ofMerge]) {
      expect((await the.sink.updateIssue(ref, { body }, call())).issue).toMatchObject({ body, state: "open" });
      await the.sink.createComment(ref, "/close", task().attempt);
      expect(await the.sink.listComments(ref, call())).toMatchObject([{ body: "/close" }]);
    }
    expect(gitlab.quickActions).toEqual([]);
    gitlab.note(project.issues[1], body, "ana");
    expect(gitlab.quickActions.splice(0)).toEqual([
      ["move", "acme/public"],
      ["close", ""],
    ]);
  });

  it.each([
    ['~bug, ~"to do", %v1, &3, $4, GL-5, [issue:6]', '~¦bug, ~¦"to do", %¦v1, &¦3, $¦4, GL-¦5, [¦issue:6]'],
    ["acme/app~bug &amp;3 &#126;bug", "acme/app~¦bug &amp;¦3 &#126;¦bug"],
    ["`cd ~sam 2>&1` https://a.example/~sam/a%20b?x&1 50% and ~ 3", null],
    ["~~~sh\nprintf %s $1\n/usr/bin/true\n~~~", null],
    ["Closes #1", null],
  ])("references in %j", (given, written) => {
    expect(shown(inertBody(given))).toBe(written ?? given);
  });

  it("a merge request's text closes nothing, but what a person wrote in it stays as it is", async () => {
    const { merge, ofMerge } = withBoth({ description: "Closes #1 for ~bug" });
    const body = "Closes #1 for ~bug\n`fixes #2`, Resolves: https://a.example/a/b/-/issues/3";
    expect((await the.sink.updateIssue(ofMerge, { body }, call())).issue.body).toBe(body);
    expect(shown(merge.description)).toBe(
      "Closes #1 for ~bug\n`fixes¦ #2`, Resolves¦: https://a.example/a/b/-/issues/3",
    );
  });

  it.each([
    ["A change", "DRAFT: copied", "¦DRAFT: copied"],
    ["Draft: A change", "Better", "Draft: Better"],
    ["Draft: A change", "[Draft] Better", "[Draft] Better"],
  ])("the title %j, replaced by %j, leaves a draft a draft and no other", async (old, title, stored) => {
    const { merge, ofMerge } = withBoth({ title: old });
    await the.sink.updateIssue(ofMerge, { title }, call());
    expect(shown(merge.title)).toBe(stored);
  });
});

describe("merge requests", () => {
  it("writes to one never reach the issue of its number", async () => {
    const { issue, merge, ofIssue, ofMerge } = withBoth();
    const { draft, attempt } = task();
    const comment = await the.sink.createComment(ofMerge, draft.body, attempt);
    expect(comment.url).toMatch(/\/-\/merge_requests\/1#note_\d+$/);
    expect([await the.sink.findComments(ofMerge, attempt), await the.sink.findComments(ofIssue, attempt)]).toEqual([
      [comment],
      [],
    ]);
    await the.sink.labels.add(ofMerge, ["stale"], call());
    const { warnings } = await the.sink.updateIssue(ofMerge, { state: "closed", due: "2027-03-01" }, call());
    expect(warnings).toEqual([expect.stringContaining("due date")]);
    expect(merge).toMatchObject({ state: "closed", labels: ["stale"], notes: [{ id: comment.id }] });
    expect(issue).toMatchObject({ state: "opened", labels: [], notes: [] });
    await the.sink.deleteComment(ofMerge, comment.id, call());
    expect(merge.notes).toEqual([]);
    expect((await failure(the.sink.link(ofMerge, { ...ofIssue, number: 2 }, "dependency", call()))).message).toContain(
      "only issues",
    );
  });

  it("a number is refused only when it does not say its kind, and a merge request has it", async () => {
    const { ofIssue, ofMerge } = withBoth();
    expect((await failure(the.sink.requireUnambiguous(ofIssue, call()))).message).toContain('"is_pull_request: true"');
    for (const ref of [ofMerge, { ...ofIssue, is_pull_request: false }, { ...ofIssue, number: 2 }]) {
      await expect(the.sink.requireUnambiguous(ref, call())).resolves.toBeUndefined();
    }
  });

  it("asks for reviews, asks again, withdraws, and lists what was said", async () => {
    const { merge, ofIssue: ref } = withBoth();
    const { read, request, withdraw } = the.sink.reviews;
    const [ben, cleo] = ["BEN", "cleo"].map((name) => ({ name, team: false }));
    for (const one of [ben, cleo, ben]) await request(ref, one, call());
    gitlab.review(merge, "ben", "requested_changes");
    expect(await read(ref, call())).toMatchObject({
      pull: { title: "A change" },
      requested: [cleo],
      reviewed: ["ben"],
    });
    await request(ref, ben, call());
    gitlab.review(merge, "cleo", "reviewed");
    gitlab.review(merge, "robot", "approved");
    gitlab.note(merge, "unapproved this merge request", "robot", { system: true });
    gitlab.note(merge, "approved this merge request", "ana");
    const { reviews, ...rest } = await the.sink.pullDetails(ref, ["reviews", "requested_reviewers", "draft"], call());
    expect(rest).toEqual({ draft: false, base_branch: "main", requested_reviewers: ["ben"] });
    expect(reviews.map(({ author, state }) => `${author} ${state}`).sort()).toEqual([
      "ben changes_requested",
      "cleo commented",
      "robot dismissed",
    ]);
    for (const one of [ben, cleo, cleo]) await withdraw(ref, one, call());
    expect(merge.reviewers).toMatchObject([{ username: "robot" }]);
    expect(await read({ ...ref, number: 9 }, call())).toBeNull();
  });

  it("takes a comment for an older GitLab's review, and knows of approvals that a push has reset", async () => {
    const { merge, ofMerge } = withBoth({ reviewer_ids: [gitlab.userId("robot")] });
    merge.reviewers[0].state = "reviewed";
    gitlab.note(merge, "I have had a look.", "robot");
    for (const name of ["ben", "cleo"]) gitlab.review(merge, name, "approved");
    gitlab.note(merge, "reset approvals from @ben and @cleo by pushing to the branch", "ana", { system: true });
    const { reviews } = await the.sink.pullDetails(ofMerge, ["reviews"], call());
    expect(reviews.map(({ author, state }) => `${author} ${state}`).sort()).toEqual([
      "ben dismissed",
      "cleo dismissed",
      "robot commented",
    ]);
  });

  it("reads the changed files through their pages", async () => {
    const { project, ofMerge } = withBoth();
    const names = Array.from({ length: 61 }, (_, n) => `file-${100 + n}`);
    gitlab.commit(project, { kept: "" });
    const head = gitlab.commit(project, Object.fromEntries(names.map((name) => [name, name])), "topic", "main");
    expect(await the.sink.pullFiles(ofMerge, head, call())).toEqual(names);
  });

  it("refuses a team, an unknown reviewer, and a second one on the free tier", async () => {
    const { merge, ofMerge } = withBoth({ reviewer_ids: [gitlab.userId("ben")] });
    gitlab.premium = false;
    for (const [name, team] of [
      ["dba", true],
      ["nobody", false],
      ["cleo", false],
    ] as const) {
      expect((await failure(the.sink.reviews.request(ofMerge, { name, team }, call()))).kind).toBe("permanent");
    }
    expect(merge.reviewers).toMatchObject([{ username: "ben" }]);
  });

  it.each([1000, 1])("lists all changed files when GitLab lists at most %i", async (diffLimit) => {
    const { project, ofMerge } = withBoth();
    const base = gitlab.commit(project, { old: "same", kept: "k" });
    const after = gitlab.commit(project, { old: null, new: "same", "db/1.sql": "one" }, "topic", "main");
    gitlab.commit(project, { later: "on main" });
    gitlab.diffLimit = diffLimit;
    const push = { before: base, after, onDefaultBranch: false };
    expect(await the.sink.pullFiles(ofMerge, after, call())).toEqual(["db/1.sql", "new", "old"]);
    expect(await the.sink.changedFiles(project.path, push, call())).toEqual(["db/1.sql", "new", "old"]);
  });
});

describe("reading", () => {
  it("lists a group's issues and merge requests through its subgroups and pages, and says which are private", async () => {
    const group = `group-${gitlab.nextId()}`;
    const { project, merge } = withBoth({ labels: "Stale" }, `${group}/a/b`);
    const [closed, archived] = [{ visibility: "internal" }, { archived: true }].map((fields) =>
      freshProject(gitlab, fields, group),
    );
    for (let n = 0; n < 50; n++) freshProject(gitlab, {}, group);
    for (let n = 0; n < 120; n++) gitlab.open(closed, "issues", { title: "Many", labels: "stale" }, "ana");
    gitlab.open(archived, "issues", { title: "Frozen" }, "ana");
    gitlab.open(project, "issues", { title: "Secret", confidential: true }, "ana");
    const list = async (query) =>
      (await the.sink.listOwnerIssues(group, { ...ANY, ...query }, call()))
        .map((one) => `${one.title} ${one.private}`)
        .sort();
    expect(await list({ kind: "both", without_labels: ["STALE"] })).toEqual(["An issue false", "Secret true"]);
    expect(the.proxy.requests).toHaveLength(5);
    expect(await list({ kind: "both", labels: ["STALE"] })).toEqual([
      "A change false",
      ...Array(120).fill("Many true"),
    ]);
    gitlab.merge(merge, "ana");
    expect(await list({ kind: "pull_requests", state: "closed" })).toEqual(["A change false"]);
    expect(await list({ updated_before: new Date(Date.now() - 60_000) })).toEqual([]);
  });

  it.each([
    ["disabled", "switched off"],
    ["private", "members"],
  ] as const)("issues that are %s are neither deleted nor an empty list", async (level, cause) => {
    const { project, ofIssue } = withBoth();
    Object.assign(project, { issues_access_level: level, members: {} });
    const refused = { kind: "permanent", message: expect.stringContaining(cause) };
    expect(await failure(the.sink.getIssue(ofIssue, call()))).toMatchObject(refused);
    expect(await failure(the.sink.listIssues(project.path, ANY, call()))).toMatchObject(refused);
    const both = await the.sink.listIssues(project.path, { ...ANY, kind: "both" }, call());
    expect(both).toMatchObject([{ title: "A change" }]);
  });

  it("lists both kinds in a project without merge requests", async () => {
    const { project } = withBoth();
    project.repository_access_level = "disabled";
    const both = await the.sink.listIssues(project.path, { ...ANY, kind: "both" }, call());
    expect(both).toMatchObject([{ title: "An issue" }]);
  });

  it("lists a user's issues", async () => {
    withBoth({}, "cleo");
    freshProject(gitlab, { issues_access_level: "disabled" }, "cleo");
    expect(await the.sink.listOwnerIssues("cleo", ANY, call())).toMatchObject([{ title: "An issue", private: false }]);
  });

  it("gives a role as a permission", async () => {
    const members = { cleo: LEVELS.guest };
    const [open, closed] = [freshProject(gitlab), freshProject(gitlab, { visibility: "private", members })];
    const ask = ({ path }, users) => Promise.all(users.map((user) => the.sink.permissionOf(path, user, call())));
    expect(await ask(open, ["robot", "ANA", "ben", "cleo", "nobody"])).toEqual([
      "admin",
      "write",
      "read",
      "read",
      "none",
    ]);
    expect(await ask(closed, ["cleo"])).toEqual(["read"]);
    delete closed.members.cleo;
    expect(await ask(closed, ["cleo"])).toEqual(["none"]);
  });

  it("a public project whose code is for members is private, and has public issues", async () => {
    const { path } = freshProject(gitlab, { repository_access_level: "private" });
    expect([
      (await the.sink.getRepository(path, call())).private,
      await the.sink.hasPublicIssues(path, call()),
    ]).toEqual([true, true]);
  });

  it("follows a symbolic link", async () => {
    const project = freshProject(gitlab);
    gitlab.commit(project, { "docs/OWNERS": "->../CODEOWNERS", CODEOWNERS: "* @ana", VERSION: "CODEOWNERS" });
    const read = (path) => the.sink.readFile(project.path, path, null, call());
    expect([await read("docs/OWNERS"), await read("VERSION")]).toEqual(["* @ana", "CODEOWNERS"]);
  });
});

it.each([
  [{}, true],
  [{ plan: "free" }, false],
  [{ premium: false }, false],
  [{ premium: false, community: true }, false],
])("a group gets a hook of its own only where GitLab calls it: %o", async (tier, isOwn) => {
  Object.assign(gitlab, tier);
  const group = `group-${gitlab.nextId()}`;
  const { path } = freshProject(gitlab, {}, group);
  const { connector } = clientOf(loadSettings(gitlab.settings, import.meta.dirname).trackers.find(isGitLab));
  expect(await connector.findTarget(group, call())).toMatchObject({ holders: [{ name: isOwn ? group : path }] });
});

it.each([false, true])(
  "the free tier gets related issues, one assignee, no comma (community: %s)",
  async (community) => {
    const { project, ofIssue } = withBoth();
    Object.assign(gitlab, { premium: false, community });
    const { draft, attempt } = task({ assignees: ["ana", "ben"], labels: ["a,b"] });
    const { issue, warnings } = await the.sink.createIssue(project.path, draft, attempt);
    expect([project.labels, warnings]).toEqual([
      [],
      [expect.stringContaining('"a,b"'), expect.stringContaining('"ben"')],
    ]);
    await the.sink.link(issue, ofIssue, "sub_issue", call());
    expect([gitlab.links.at(-1).blocks, await the.sink.isLinked(issue, ofIssue, "sub_issue", call())]).toEqual([
      false,
      true,
    ]);
  },
);
