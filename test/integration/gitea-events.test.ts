import Fastify from "fastify";
import { expect, onTestFinished, test } from "vitest";
import { webhookRoutes } from "../../src/ingest/webhooks.ts";
import { builtInTypes } from "../support/deliveries.ts";
import { gitea } from "../support/gitea.ts";

const SECRET = "a secret";
const HOOK_EVENTS = ["repository", "create", "delete", "push", "issues", "issue_comment", "pull_request", "release"];

test("a real Gitea's deliveries give each of its event types", async () => {
  const events = [];
  const refused = [];
  const app = Fastify().register(
    webhookRoutes({
      eventTypes: () => builtInTypes,
      variables: { WEBHOOK_SECRET_GITEA: SECRET },
      publish: async (envelope) => void events.push(envelope),
      onRefused: (refusal) => refused.push(refusal),
    }),
  );
  const { api, freshOrg, addOrgHook, user } = gitea();
  const org = await freshOrg();
  const hook = await addOrgHook(
    org,
    `${await app.listen({ host: "127.0.0.1", port: 0 })}/webhooks/gitea`,
    SECRET,
    HOOK_EVENTS,
  );
  onTestFinished(async () => {
    await api("DELETE", `/orgs/${org}/hooks/${hook.id}`);
    await app.close();
  });

  const repo = `/repos/${org}/app`;
  const arrives = (type, attributes = {}) =>
    expect
      .poll(() => events.filter((event) => event.type === `gitea.${type}`).map((event) => event.attributes))
      .toContainEqual(expect.objectContaining({ repo_full_name: `${org}/app`, sender: user, ...attributes }));

  await api("POST", `/orgs/${org}/repos`, { name: "app", private: true, auto_init: true, default_branch: "main" });
  await arrives("repo.created", { private: true, repo_slug: "app" });

  const label = await api("POST", `${repo}/labels`, { name: "bug", color: "ff0000" });
  await api("POST", `${repo}/issues`, { title: "Grüße 🚀" });
  await api("POST", `${repo}/issues/1/labels`, { labels: [label.id] });
  await api("POST", `${repo}/issues/1/comments`, { body: "Me too" });
  for (const state of ["closed", "open"]) await api("PATCH", `${repo}/issues/1`, { state });
  await arrives("issue.opened", { issue_number: 1, issue_title: "Grüße 🚀" });
  await arrives("issue.labeled", { labels: ["bug"] });
  await arrives("issue.commented", { comment_body: "Me too", is_pull_request: false });
  await arrives("issue.closed", { closer: user });
  await arrives("issue.reopened");

  await api("POST", `${repo}/contents/db/1.sql`, { content: btoa("select 1"), new_branch: "fix/a" });
  await arrives("branch.created", { branch: "fix/a" });
  await arrives("push", { branch: "fix/a", on_default_branch: false, changed_files: ["db/1.sql"] });

  await api("POST", `${repo}/pulls`, { title: "Fix", head: "fix/a", base: "main" });
  for (const state of ["closed", "open"]) await api("PATCH", `${repo}/pulls/2`, { state });
  await arrives("pull_request.opened", { pull_number: 2, on_default_branch: true, from_fork: false });
  await arrives("pull_request.closed", { head_branch: "fix/a" });
  // Gitea refuses to merge until it has looked for conflicts.
  await expect.poll(() => api("POST", `${repo}/pulls/2/merge`, { Do: "merge" }), { interval: 500 }).toBeUndefined();
  await arrives("pull_request.merged", { merger: user });

  await api("DELETE", `${repo}/branches/fix/a`);
  await api("POST", `${repo}/releases`, { tag_name: "v1", name: "One", target_commitish: "main" });
  await arrives("branch.deleted", { branch: "fix/a" });
  await arrives("tag.created", { tag: "v1" });
  await arrives("release.published", { tag: "v1", release_name: "One" });

  await api("DELETE", repo);
  await arrives("repo.deleted");

  // This Gitea has Actions turned off. The unit tests have a recorded workflow run.
  const unseen = [...builtInTypes.keys()].filter((type) => /^gitea/.test(type) && !events.some((e) => e.type === type));
  expect(unseen).toEqual(["gitea.workflow.completed"]);
  expect(events.filter(({ type }) => type === "gitea.issue.closed")).toHaveLength(1);
  expect(refused.filter(({ reason }) => !reason.startsWith("No event type takes"))).toEqual([]);
});
