/** Steps on a real Gitea: what they do to labels, and where they may put private text. */
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { routeEvents } from "../../../src/routing/route.ts";
import { startReceiver } from "../../support/actions.ts";
import { eventsOf, recorded } from "../../support/deliveries.ts";
import { startFaultProxy } from "../../support/fault-proxy.ts";
import { gitea } from "../../support/gitea.ts";
import { signIn } from "../../support/gitea-token.ts";
import { definitionFile, onEvents } from "../../support/manual.ts";
import { giteaReader, routeWebhooks } from "../../support/routing.ts";
import { COMPLETED, createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";

const { url, user, password, token, api, freshOrg, addOrgHook } = gitea();
const [proxy, receiver, org, limited] = await Promise.all([
  startFaultProxy(url),
  startReceiver(),
  freshOrg(),
  freshOrg(),
]);
const repo = `${org}/vault`;

const text = { type: "string" };
const update = {
  action: "issue.update",
  with: { repo, number: 1, add_labels: ["Priority/High"], remove_labels: ["old", "stale"] },
};
const comment = { action: "issue.comment", with: { repo, number: 1, body: "Done" } };
const stage = await createStage(
  {
    ...definitionFile("home", onEvents("gitea.push", "gitea.issue.opened"), { task: { title: "T" } }),
    ...definitionFile("relabel", {}, { steps: [update, comment], rollback: "compensate" }),
    ...definitionFile(
      "copy",
      { params: { from: text, to: text } },
      {
        context_sources: [{ name: "a", type: "repo-file", repo: "{{ params.from }}", path: "a" }],
        task: { repo: "{{ params.to }}", title: "Copied {{ context.a.text }}" },
      },
    ),
  },
  { GITEA_URL: proxy.url, GITEA_TOKEN: token },
);
await api("POST", `/orgs/${org}/repos`, { name: "vault", private: true });

afterAll(() => Promise.all([stage.remove(), proxy.close(), receiver.close()]));
beforeEach(proxy.reset);

test("labels are added, removed and put back one by one, as echoes, and other people's stay", async () => {
  const ids: Record<string, number> = {};
  for (const name of ["Priority/Low", "old", "stale", "Priority/High", "meanwhile", "later"]) {
    ids[name] = (
      await api("POST", `/repos/${repo}/labels`, { name, color: "#ff0000", exclusive: name.includes("/") })
    ).id;
  }
  await addOrgHook(org, receiver.url, "secret", ["issue_label"]);
  await api("POST", `/repos/${repo}/issues`, { title: "T", labels: Object.values(ids).slice(0, 3) });
  const path = `/repos/${repo}/issues/1/labels`;
  const labels = async () => (await api("GET", path)).map(({ name }) => name).sort();
  /** Of the events that the next deliveries give, how many are echoes and how many are not. */
  async function echoes(count: number) {
    await expect.poll(() => receiver.requests.length).toBe(count);
    const envelopes = receiver.requests.splice(0).flatMap(({ headers, body }) => eventsOf({ headers, body }));
    const { stored, echoes } = await routeWebhooks(stage, giteaReader(url, token), envelopes);
    return { ours: echoes, others: stored - echoes };
  }
  expect(await echoes(1)).toEqual({ ours: 0, others: 3 });

  proxy.next("hold", ({ method }) => method === "POST");
  const id = await queueRun(stage, "relabel");
  const passing = stage.pass(id);
  await expect.poll(proxy.heldCount).toBe(1);
  await api("POST", path, { labels: [ids.meanwhile] });
  proxy.decide = ({ method, path }) => (method === "POST" && path.endsWith("/comments") ? { status: 422 } : "pass");
  await proxy.release();
  await passing;
  expect(await labels()).toEqual(["Priority/High", "meanwhile"]);
  expect(await stage.stepOf(id)).toMatchObject({ status: "done", warnings: [] });
  expect(await echoes(4)).toEqual({ ours: 4, others: 1 });

  await api("POST", path, { labels: [ids.later] });
  expect(await echoes(1)).toEqual({ ours: 0, others: 1 });
  await expect.poll(async () => (await stage.pass(id)).status).toBe("rolled_back");
  expect(await labels()).toEqual(["Priority/Low", "later", "meanwhile", "old", "stale"]);
  expect(await echoes(1)).toEqual({ ours: 4, others: 0 });
});

describe("private text", () => {
  const REFUSED = { status: "failed", error: expect.stringContaining("which is private") };
  const copy = async (from: string, to: string) => stage.pass(await queueRun(stage, "copy", { from, to }));

  test("stays out of a private repository whose issues anybody can read, even its own", async () => {
    const open = (await api("POST", `/orgs/${org}/repos`, { name: "tracker", private: true })).full_name;
    const browse = await signIn(url, user, password);
    await browse(`/${open}/settings/public_access`);
    await browse(`/${open}/settings/public_access`, { "repo-unit-access-2": "anonymous-read" });
    expect([await copy(repo, open), await copy(open, open)]).toMatchObject([REFUSED, REFUSED]);
    expect([await copy(open, repo), await copy(repo, repo)]).toMatchObject([COMPLETED, COMPLETED]);

    for (const [name, ending] of [
      ["push-one-commit", REFUSED],
      ["issue-opened", COMPLETED],
    ] as const) {
      const delivery = recorded(name, ({ repository }) =>
        Object.assign(repository, { full_name: open, private: true }),
      );
      const [envelope] = eventsOf(delivery);
      const { runs } = await routeEvents(stage.db, await stage.store.catalogues.latest(), [{ envelope, chain: [] }]);
      expect(await stage.pass(runs[0].run)).toMatchObject(ending);
    }
  });

  test("goes to a repository that every account can read only from another such", async () => {
    await api("PATCH", `/orgs/${limited}`, { visibility: "limited" });
    const [one, other] = await Promise.all(
      ["one", "other"].map(async (name) => (await api("POST", `/orgs/${limited}/repos`, { name })).full_name),
    );
    expect([await copy(repo, one), await copy(other, one), await copy(one, repo)]).toMatchObject([
      REFUSED,
      COMPLETED,
      COMPLETED,
    ]);
  });
});
