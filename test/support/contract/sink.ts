/** What every sink that stores something promises. */
import { describe, expect, it } from "vitest";
import type { IssueSink } from "../../../src/trackers/sink.ts";
import { isCreation, startFaultProxy } from "../fault-proxy.ts";
import { call, failure, sinkFor, task, throughProxy, type World } from "./world.ts";

/** The part that holds for the null sink too. */
export function basicContract(subject: () => { sink: IssueSink; repo: string }) {
  it("takes an issue through its whole life without a loss", async () => {
    const { sink, repo } = subject();
    const { draft, attempt } = task();
    expect(await sink.findIssues(repo, attempt)).toEqual([]);
    const { issue, warnings } = await sink.createIssue(repo, draft, attempt);
    expect([issue.repo, warnings]).toEqual([repo, []]);
    expect(await sink.findComments(issue, attempt)).toEqual([]);
    const comment = await sink.createComment(issue, "Again.", task().attempt);
    await sink.deleteComment(issue, comment.id, call());
    await sink.deleteComment(issue, comment.id, call());
    expect((await sink.updateIssue(issue, { state: "closed" }, call())).warnings).toEqual([]);
    expect(await sink.getIssue(issue, call())).toMatchObject({ repo, number: issue.number });
  });
}

export function sinkContract(world: () => World) {
  const the = throughProxy(world);
  const create = ({ draft, attempt } = task()) => the.sink.createIssue(world().repo, draft, attempt);

  basicContract(() => ({ sink: the.sink, repo: world().repo }));

  describe("writing", () => {
    it("stores every field, and reads it back the same", async () => {
      const text = { title: "Grüße 日本語 🚀 <b>", body: "a+b 5% & c\n\n- [ ] one" };
      const made = task({
        ...text,
        labels: ["a&b #1?"],
        assignees: [world().person],
        milestone: "v1",
        due: "2027-03-01",
      });
      const { issue, warnings } = await create(made);
      expect(warnings).toEqual([]);
      expect(issue).toMatchObject({ ...made.draft, state: "open", author: await the.sink.account(call()) });
      expect(issue.url).toMatch(new RegExp(`/${issue.number}$`));
      expect(await the.sink.getIssue(issue, call())).toMatchObject(made.draft);
    });

    it("carries a title and a body as long as its limits say", async () => {
      const { title, body } = the.sink.limits;
      const draft = { ...task().draft, title: "t".repeat(title), body: "b".repeat(body), due: "2027-03-01" };
      const { issue, warnings } = await create({ ...task(), draft });
      expect([issue.title.length, issue.body.length, warnings]).toEqual([title, body, []]);
    });

    it.each([
      ["Russian", "Сборка упала. ", 7000],
      ["Japanese and emoji", "ビルドが失敗🚀", 30_000],
    ])("carries every character of long %s, in each kind of write", async (_, words, length) => {
      const text = (start: string) => start + words.repeat(length / words.length).trim();
      const { issue } = await create(task({ body: text("a") }));
      await the.sink.createComment(issue, text("bc"), task().attempt);
      expect([await world().count(text("a")), await world().count(text("bc"), issue.number)]).toEqual([1, 1]);
      await the.sink.updateIssue(issue, { body: text("def") }, call());
      expect(await world().count(text("def"))).toBe(1);
    });

    it("changes only what a patch names, replaces lists and clears on null", async () => {
      const made = task({ labels: ["old"], assignees: [world().person], milestone: "v1", due: "2027-03-01" });
      const { issue } = await create(made);
      const update = async (patch) => {
        const written = await the.sink.updateIssue(issue, patch, call());
        expect(written.warnings).toEqual([]);
        return written.issue;
      };
      expect(await update({ body: "New" })).toMatchObject({ ...made.draft, body: "New" });
      const changes = { title: "Other", labels: ["new"], due: "2027-12-31", state: "closed" };
      expect(await update({ ...changes, reason: "not_planned" })).toMatchObject({ ...changes, body: "New" });
      const cleared = { labels: [], assignees: [], milestone: null, due: null, state: "open" };
      expect(await update(cleared)).toMatchObject({ ...cleared, title: "Other", body: "New" });
    });

    it("costs one request once it has seen the labels and assignees", async () => {
      const fields = { labels: ["warm"], assignees: [world().person] };
      await create(task(fields));
      the.proxy.reset();
      await create(task(fields));
      expect(the.proxy.requests).toHaveLength(1);
    });

    it.each(["dependency", "sub_issue"] as const)("links and unlinks a %s any number of times", async (kind) => {
      const [one, other] = [(await create()).issue, (await create()).issue];
      for (const change of ["link", "link", "unlink", "unlink"] as const) {
        await expect(the.sink[change](one, other, kind, call())).resolves.toBeUndefined();
      }
    });

    it("gives null for an issue that does not exist", async () => {
      expect(await the.sink.getIssue({ repo: world().repo, number: 99_999 }, call())).toBeNull();
    });
  });

  describe("after a write that was stored but not confirmed", () => {
    const faults = ["store-then-500", "store-then-drop", "store-then-garble"] as const;

    it.each(faults)("%s is unclear, and the issue is recovered with its real number", async (fault) => {
      const made = task();
      the.proxy.next(fault);
      expect((await failure(create(made))).kind).toBe("unclear");
      expect(the.proxy.requests.filter(isCreation)).toHaveLength(1);
      const [found] = await the.sink.findIssues(world().repo, made.attempt);
      const issue = found ?? (await create(made)).issue;
      expect((await the.sink.getIssue(issue, call()))?.body).toBe(made.draft.body);
      expect(await world().count(made.marker)).toBe(1);
    });

    it.each(faults)("%s is unclear, and the comment is recovered", async (fault) => {
      const { issue } = await create();
      const { draft, marker, attempt } = task();
      the.proxy.next(fault);
      expect((await failure(the.sink.createComment(issue, draft.body, attempt))).kind).toBe("unclear");
      const [found] = await the.sink.findComments(issue, attempt);
      const comment = found ?? (await the.sink.createComment(issue, draft.body, attempt));
      expect(await world().count(marker, issue.number)).toBe(1);
      await the.sink.deleteComment(issue, comment.id, call());
      expect(await world().count(marker, issue.number)).toBe(0);
    });

    it("a time-out is unclear, since the request may still arrive", async () => {
      const made = task();
      const deadline = new AbortController();
      the.proxy.next("hold");
      const failed = failure(create({ ...made, attempt: { ...made.attempt, signal: deadline.signal } }));
      await expect.poll(the.proxy.heldCount, { timeout: 30_000 }).toBe(1);
      deadline.abort();
      expect((await failed).kind).toBe("unclear");
      await the.proxy.release();
      expect(await world().count(made.marker)).toBe(1);
    });
  });

  describe("failures", () => {
    it.each([
      [500, "unclear"],
      [503, "unclear"],
      [303, "unclear"],
      [200, "unclear"],
      [401, "unavailable"],
      [429, "unavailable"],
      [403, "permanent"],
      [413, "permanent"],
      [422, "permanent"],
    ])("%i on the creating request is %s, and it is not sent again", async (status, kind) => {
      the.proxy.next({ status, headers: { location: "/elsewhere" }, body: [] });
      expect((await failure(create())).kind).toBe(kind);
      expect(the.proxy.requests).toHaveLength(1);
    });

    it("a rate limit says when to come back", async () => {
      the.proxy.next({ status: 403, headers: { "retry-after": "600" } });
      const earliest = Date.now() + 600_000;
      const { kind, retryAt } = await failure(create());
      expect(kind).toBe("unavailable");
      expect(retryAt?.getTime()).toSatisfy((time) => time >= earliest && time <= Date.now() + 600_000);
    });

    it("a request that makes nothing is never unclear", async () => {
      const { issue } = await create();
      the.proxy.decide = () => "store-then-drop";
      expect((await failure(the.sink.updateIssue(issue, { title: "B" }, call()))).kind).toBe("unavailable");
      expect((await failure(the.sink.getIssue(issue, call()))).kind).toBe("unavailable");
    });

    it("a proxy's own 404 page is an outage, not a missing repository", async () => {
      the.proxy.next({ status: 404, body: "404 page not found" });
      expect((await failure(create())).kind).toBe("unavailable");
    });

    it("a refused connection is unavailable", async () => {
      const gone = await startFaultProxy(world().url);
      await gone.close();
      const { draft, attempt } = task();
      const error = await failure(sinkFor(world().settings(gone.url)).createIssue(world().repo, draft, attempt));
      expect(error).toMatchObject({ kind: "unavailable", message: expect.stringMatching(/ECONNREFUSED.*_URL/) });
    });

    it("a wrong token is unavailable, and is never quoted", async () => {
      const token = "0123456789abcdef0123456789abcdef01234567";
      const { draft, attempt } = task();
      const attemptWith = () =>
        failure(sinkFor(world().settings(the.proxy.url, token)).createIssue(world().repo, draft, attempt));
      expect(await attemptWith()).toMatchObject({
        kind: "unavailable",
        message: expect.stringMatching(/Renew \w+_TOKEN/),
      });
      the.proxy.next({ status: 401, body: { message: `no token ${token} here` } });
      expect((await attemptWith()).message).toContain("no token [token] here");
    });

    it("sends nothing once the deadline has passed", async () => {
      const made = task();
      const error = await failure(create({ ...made, attempt: { ...made.attempt, signal: AbortSignal.abort() } }));
      expect([error.kind, the.proxy.requests]).toEqual(["unavailable", []]);
    });
  });

  describe("redirects", () => {
    it.each([301, 307, 308])("%i is followed with the same method and body", async (status) => {
      const made = task();
      the.proxy.decide = ({ path, query }) =>
        the.proxy.requests.length > 1 ? "pass" : { status, headers: { location: `${path}?${query}` } };
      await create(made);
      expect(the.proxy.requests.map(({ method }) => method)).toEqual(["POST", "POST"]);
      expect(await world().count(made.marker)).toBe(1);
    });

    it("one to another origin is not followed", async () => {
      const other = await startFaultProxy(world().url);
      the.proxy.next({ status: 308, headers: { location: `${other.url}/issues` } });
      const { kind } = await failure(create());
      await other.close();
      expect([kind, other.requests]).toEqual(["permanent", []]);
    });

    it("a circle ends", async () => {
      the.proxy.decide = ({ path }) => ({ status: 307, headers: { location: path } });
      expect((await failure(create())).message).toContain("circle");
    });
  });
}
