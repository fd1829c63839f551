/** What Gitea and GitHub promise on top of the sink contract. */
import { beforeAll, describe, expect, it } from "vitest";
import { isCreation } from "../fault-proxy.ts";
import { call, type ForgeWorld, failure, task, throughProxy } from "./world.ts";

const NEW_BRANCH = "0".repeat(40);
const ODD_NAME = "docs/a b?c#d%2e.md";

export function forgeContract(world: () => ForgeWorld) {
  const the = throughProxy(world);
  const create = ({ draft, attempt } = task(), repo = world().repo) => the.sink.createIssue(repo, draft, attempt);
  const numbers = (issues: { number: number }[]) => issues.map(({ number }) => number);
  let commits: string[];
  let spare: string;

  beforeAll(async () => {
    spare = await world().freshRepo();
    commits = await world().push([
      { branch: "main", changes: { "README.md": "\ufeffGrüße\n", [ODD_NAME]: "odd", empty: "" } },
      { branch: "main", changes: { "db/1.sql": "one" } },
      { branch: "fix/a#1", from: "main", changes: { "README.md": "fixed", scratch: "x" } },
      { branch: "fix/a#1", changes: { scratch: null } },
      { branch: "rewritten", from: "main", changes: { "db/2.sql": "two" } },
      // A branch that changes only its own file is updated from its base, and then merged into that.
      { branch: "docs", from: "main", changes: { "docs/ü.md": "new" } },
      { branch: "main", changes: { "db/3.sql": "three" } },
      { branch: "docs", merges: "main", changes: {} },
      { branch: "next", from: "main", changes: { "db/3.sql": null, "db/three.sql": "three" } },
      { branch: "next", merges: "docs", changes: { "db/3.sql": null } },
      { branch: "merged", from: "main", changes: { "merged.txt": "m" } },
      { branch: "main", merges: "merged", changes: {} },
      { branch: "pages", from: "nothing", changes: { "index.html": "page" } },
    ]);
  });

  describe("warnings", () => {
    it("a bad assignee and a missing milestone still give the issue, with the good assignee", async () => {
      const { person, repo } = world();
      const made = task({
        assignees: ["nobody-here", person.toUpperCase(), repo.split("/")[0], ".."],
        milestone: "v9",
      });
      const { issue, warnings } = await create(made);
      expect(issue.assignees).toEqual([person]);
      expect(warnings.join("\n")).toMatch(
        /^"nobody-here" was not assigned.*\n.*\n"\.\." was not.*\nThe milestone "v9".*$/,
      );
      expect(await world().count(made.marker)).toBe(1);

      const updated = await the.sink.updateIssue(issue, { title: "B", assignees: [person, "nobody-here"] }, call());
      expect(updated).toMatchObject({ issue: { title: "B", assignees: [person] }, warnings: [warnings[0]] });
    });

    it("labels match in any letter case, and one that is too long is left out", async () => {
      await create(task({ labels: ["Needs Triage"] }));
      const { issue, warnings } = await create(
        task({ labels: ["needs triage", " NEEDS TRIAGE ", "", "x".repeat(300)] }),
      );
      expect(issue.labels).toEqual(["Needs Triage"]);
      expect(warnings).toEqual([expect.stringMatching(/^The label "x+" was not set/)]);
    });

    it("adds and removes single labels, whatever their names", async () => {
      const { issue } = await create(task({ labels: ["Needs Triage"] }));
      const { add, remove } = the.sink.labels;
      const odd = "archived/é #1?";
      expect((await add(issue, [odd, "x".repeat(300)], call())).sort()).toEqual(["Needs Triage", odd]);
      for (const name of ["needs triage", "absent"]) await remove(issue, name, call());
      expect((await the.sink.getIssue(issue, call())).labels).toEqual([odd]);
      await remove(issue, odd, call());
      expect((await the.sink.getIssue(issue, call())).labels).toEqual([]);
    });

    it("replaces characters that no database stores", async () => {
      const { issue } = await create(task({ title: "a\0b\ud83d" }));
      expect(issue.title).toBe("a\ufffdb\ufffd");
    });
  });

  describe("lookups", () => {
    it("somebody else's issue and a pull request are never taken for ours", async () => {
      const made = task({ title: "Weekly", labels: ["bug", "ci"] });
      const { issue } = await create(made);
      const theirs = await world().personOpens(made.draft);
      await world().openPull("rewritten", "Weekly", made.draft.body);
      expect(numbers(await the.sink.findIssues(world().repo, made.attempt))).toEqual([issue.number]);

      await world().personComments(issue.number, made.draft.body);
      expect(await the.sink.findComments(issue, made.attempt)).toEqual([]);

      const list = async (query) =>
        numbers(
          await the.sink.listIssues(
            world().repo,
            { state: "open", labels: [], author: null, assignee: null, ...query },
            call(),
          ),
        );
      expect(await list({ labels: ["BUG", "ci"] })).toEqual([theirs, issue.number]);
      expect(await list({ labels: ["bug"], author: world().person })).toEqual([theirs]);
      expect(await list({ labels: ["bug"], assignee: world().person })).toEqual([]);
      expect(await list({ labels: ["bug"], state: "closed" })).toEqual([]);
      expect(await list({ labels: ["bug", "unknown&state=all"] })).toEqual([]);
      const tooMany = the.sink.listIssues(
        world().repo,
        { state: "all", labels: ["bug"], author: null, assignee: null },
        call({ max: 1 }),
      );
      expect((await failure(tooMany)).kind).toBe("permanent");
    });

    it("finds twins at once, closed ones too, without the lagging search", async () => {
      const made = task();
      const twins = [(await create(made)).issue, (await create(made)).issue];
      await the.sink.updateIssue(twins[0], { state: "closed" }, call());
      expect(numbers(await the.sink.findIssues(world().repo, made.attempt))).toEqual(numbers(twins));
      expect(the.proxy.requests.filter(({ path, query }) => path.includes("search") || query.has("q"))).toEqual([]);
    });

    it("finds our write when our clock is an hour ahead", async () => {
      const made = task();
      const { issue } = await create(made);
      await the.sink.createComment(issue, made.draft.body, made.attempt);
      const lookup = { ...made.attempt, since: new Date(Date.now() + 3_600_000) };
      expect(await the.sink.findIssues(world().repo, lookup)).toHaveLength(1);
      expect(await the.sink.findComments(issue, lookup)).toHaveLength(1);
    });

    it.each(["fail", "store-then-garble"] as const)("%s fails a lookup instead of finding nothing", async (fault) => {
      await the.sink.account(call());
      the.proxy.decide = () => fault;
      const { attempt } = task();
      expect((await failure(the.sink.findIssues(world().repo, attempt))).kind).toBe("unavailable");
      expect((await failure(the.sink.findComments({ repo: world().repo, number: 1 }, attempt))).kind).toBe(
        "unavailable",
      );
    });

    it("gives null for a deleted issue", async () => {
      const { issue } = await create();
      await world().deleteIssue(issue.number);
      expect(await the.sink.getIssue(issue, call())).toBeNull();
    });
  });

  describe("refusals", () => {
    it("a failure while preparing is unavailable, and nothing is made", async () => {
      the.proxy.decide = () => "fail";
      expect((await failure(create(task({ milestone: "v1" })))).kind).toBe("unavailable");
      expect(the.proxy.requests.filter(isCreation)).toEqual([]);
    });

    it("a missing repository is permanent for every call", async () => {
      const ref = { repo: `${world().repo}-missing`, number: 1 };
      const calls = [
        create(task({ labels: ["bug"] }), ref.repo),
        the.sink.findIssues(ref.repo, task().attempt),
        the.sink.getIssue(ref, call()),
        the.sink.deleteComment(ref, 1, call()),
        the.sink.readFile(ref.repo, "README.md", null, call()),
      ];
      for (const error of await Promise.all(calls.map(failure))) {
        expect(error).toMatchObject({
          kind: "permanent",
          message: expect.stringContaining(ref.repo),
        });
      }
    });

    it.each([
      [{ archived: true }, { archived: false }, /archived: unarchive it/],
      [{ has_issues: false }, { has_issues: true }, /switched off/],
    ])("%o is permanent, with its cure", async (fields, undo, cure) => {
      await world().edit(spare, fields);
      const error = await failure(create(task({ labels: ["brand-new"] }), spare));
      await world().edit(spare, undo);
      expect(error).toMatchObject({ kind: "permanent", message: expect.stringMatching(cure) });
    });

    it("two issues cannot block each other, nor one itself", async () => {
      const [one, other] = [(await create()).issue, (await create()).issue];
      expect(await the.sink.isLinked(one, other, "dependency", call())).toBe(false);
      await the.sink.link(one, other, "dependency", call());
      expect(await the.sink.isLinked(one, other, "dependency", call())).toBe(true);
      expect((await failure(the.sink.link(other, one, "dependency", call()))).kind).toBe("permanent");
      expect((await failure(the.sink.link(one, one, "dependency", call()))).kind).toBe("permanent");
    });

    it("refuses, without a request, text that would change an address, and an empty title", async () => {
      for (const repo of [
        "acme/..",
        "../user",
        "acme/app/../../user",
        "acme/app?x",
        "acme/app#",
        "acme/%2e%2e",
        "app",
        "",
      ]) {
        expect((await failure(create(task(), repo))).kind).toBe("permanent");
      }
      for (const path of ["../../other/contents/a", "a/../b", "a//b", ""]) {
        expect((await failure(the.sink.readFile(world().repo, path, null, call()))).kind).toBe("permanent");
      }
      const push = { before: "--all", after: commits[0], onDefaultBranch: true };
      expect((await failure(the.sink.changedFiles(world().repo, push, call()))).kind).toBe("permanent");
      expect((await failure(create(task({ title: " " })))).kind).toBe("permanent");
      expect(the.proxy.requests).toEqual([]);
    });
  });

  describe("reading", () => {
    const read = (path: string, ref: string | null = null, max = 1000) =>
      the.sink.readFile(world().repo, path, ref, call({ max }));
    const changed = (before: string, after: string, max = 1000, onDefaultBranch = false) =>
      the.sink.changedFiles(world().repo, { before, after, onDefaultBranch }, call({ max }));

    it("reads files by any name at any ref", async () => {
      expect(await read("README.md")).toBe("Grüße\n");
      expect(await read("/README.md", "fix/a#1")).toBe("fixed");
      expect(await read(ODD_NAME)).toBe("odd");
      expect(await read("empty")).toBe("");
    });

    it("says null only for a file that is not there", async () => {
      expect(await read("SECURITY.md")).toBeNull();
      expect(await read("db/1.sql", commits[0])).toBeNull();
      expect(await the.sink.readFile(spare, "README.md", null, call())).toBeNull();
      expect((await failure(read("README.md", "no-such-branch"))).kind).toBe("permanent");
      expect((await failure(read("db"))).message).toContain("is a folder");
      expect((await failure(read("README.md", null, 3))).message).toContain("at most 3");
    });

    it("leaves out a file that a push added and removed again", async () => {
      expect(await changed(commits[0], commits[3])).toEqual(["README.md", "db/1.sql"]);
    });

    it("leaves out what a merged branch had only taken from its base", async () => {
      expect(await changed(commits[6], commits[7])).toEqual(["docs/ü.md"]);
      expect(await changed(commits[8], commits[9])).toEqual(["docs/ü.md"]);
    });

    it("gives both names of a renamed file, and what a force push took away", async () => {
      expect(await changed(commits[6], commits[8])).toEqual(["db/3.sql", "db/three.sql"]);
      expect(await changed(commits[3], commits[4])).toEqual(["README.md", "db/2.sql"]);
      expect(await changed(commits[1], commits[0])).toEqual(["db/1.sql"]);
    });

    it.each([
      ["that the default branch has left behind", 3, ["README.md"]],
      ["that was updated before its first push", 7, ["docs/ü.md"]],
      ["that has been merged since", 10, ["merged.txt"]],
      ["at an old commit of the default branch", 1, []],
      ["at the default branch's newest commit", 11, []],
      ["with a history of its own", 12, ["index.html"]],
    ])("lists a new branch %s", async (_, index, files) => {
      expect(await changed(NEW_BRANCH, commits[index])).toEqual(files);
    });

    it("lists every file of a repository's first push", async () => {
      expect(await changed(NEW_BRANCH, commits[1], 1000, true)).toEqual(["README.md", "db/1.sql", ODD_NAME, "empty"]);
    });

    it("fails rather than give a part of the list", async () => {
      expect((await failure(changed(commits[0], commits[3], 1))).kind).toBe("permanent");
      expect((await failure(changed("1".repeat(40), commits[3]))).kind).toBe("permanent");
      expect((await failure(changed(commits[0], "1".repeat(40)))).kind).toBe("permanent");
    });

    it("lists an owner's repositories, and knows which are private", async () => {
      const [, owner, name] = /(.*)\/(.*)/.exec(world().repo);
      await world().edit(spare, { private: true });
      const repository = await the.sink.getRepository(world().repo, call());
      expect(repository).toMatchObject({ owner, name, default_branch: "main", private: false, topics: ["service"] });
      expect(await the.sink.listRepositories(owner, call())).toEqual(
        expect.arrayContaining([repository, expect.objectContaining({ full_name: spare, private: true })]),
      );
      expect((await failure(the.sink.listRepositories(owner, call({ max: 1 })))).kind).toBe("permanent");
      expect((await failure(the.sink.listRepositories("no-such-owner", call()))).kind).toBe("permanent");
    });
  });

  it("works on under a repository's old name, and makes one issue in the renamed one", async () => {
    const before = (await create(task(), spare)).issue;
    await world().edit(spare, { name: "renamed" });
    const made = task({ labels: ["after-rename"] });
    const { issue, warnings } = await create(made, spare);
    expect([issue.repo, issue.number, warnings]).toEqual([spare.replace(/[^/]+$/, "renamed"), before.number + 1, []]);
    expect(await the.sink.findIssues(spare, made.attempt)).toMatchObject([{ repo: issue.repo, number: issue.number }]);

    const comment = await the.sink.createComment(before, made.draft.body, made.attempt);
    expect(await the.sink.findComments(before, made.attempt)).toEqual([comment]);
    await the.sink.link(issue, before, "dependency", call());
    expect((await the.sink.updateIssue(before, { state: "closed" }, call())).issue.state).toBe("closed");
  });
}
