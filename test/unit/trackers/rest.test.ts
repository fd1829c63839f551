import { afterAll, describe, expect, it } from "vitest";
import { basicContract, sinkContract } from "../../support/contract/sink.ts";
import { call, failure, sinkFor, task, throughProxy } from "../../support/contract/world.ts";
import { startFakeRest } from "../../support/fake-rest.ts";

const tracker = await startFakeRest();
const minimal = await startFakeRest({ minimal: true });
afterAll(() => Promise.all([tracker.close(), minimal.close()]));

const world = () => ({
  url: tracker.url,
  settings: (url, token = tracker.token) => ({ ISSUE_CORE_URL: url, ISSUE_CORE_TOKEN: token }),
  repo: "acme/app",
  person: "ana",
  count: async (text, number) =>
    (number ? tracker.comments : tracker.issues).filter(({ body }) => body.includes(text)).length,
});

describe("the null sink", () => basicContract(() => ({ sink: sinkFor({}), repo: "acme/app" })));

describe("the REST sink's contract", () => sinkContract(world));

describe("the REST sink", () => {
  const the = throughProxy(world);

  it("needs only POST /issues for plain tasks, and says what else is missing", async () => {
    const sink = sinkFor(minimal.settings);
    const { draft, attempt } = task({ labels: ["ci"], due: "2027-03-01" });
    const written = await sink.createIssue("acme/app", draft, attempt);
    expect(written).toMatchObject({ issue: { ...draft, number: 1 }, warnings: [] });
    expect(minimal.issues).toMatchObject([{ repo: "acme/app", ...draft }]);
    expect(await failure(sink.getIssue(written.issue, call()))).toMatchObject({
      kind: "permanent",
      message: expect.stringContaining("docs/reference/rest-sink.md"),
    });
  });

  it("reports what the reply shows to be missing", async () => {
    const { draft, attempt } = task({ labels: ["ci"], assignees: ["ana"], milestone: "v1" });
    the.proxy.next({ status: 201, body: { number: "7", assignees: [], milestone: null } });
    const { issue, warnings } = await the.sink.createIssue("acme/app", draft, attempt);
    expect(issue).toMatchObject({ number: 7, labels: ["ci"] });
    expect(warnings).toEqual([expect.stringContaining('"ana"'), expect.stringContaining('"v1"')]);
  });

  it("takes 409 for an earlier attempt that is still being stored", async () => {
    const { draft, attempt } = task();
    the.proxy.next({ status: 409 });
    expect((await failure(the.sink.createIssue("acme/app", draft, attempt))).kind).toBe("unclear");
  });

  it("tells the tracker the kind and the direction of a link", async () => {
    const { draft, attempt } = task();
    const { issue } = await the.sink.createIssue("acme/app", draft, attempt);
    await the.sink.link(issue, { repo: "acme/web", number: 70 }, "sub_issue", call());
    expect(tracker.links).toContain(`${issue.number} sub_issue 70`);
    expect(Object.fromEntries(the.proxy.requests[1].query)).toEqual({ repo: "acme/app", other_repo: "acme/web" });
  });
});
