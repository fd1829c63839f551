import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { normaliseDelivery } from "../../../src/language/events/delivery.ts";
import { builtInTypes, eventsOf, RECORDED_FOLDER, recorded } from "../../support/deliveries.ts";

const REPO = "acme/Billing_Service.v2";
const ZERO = "0".repeat(40);

/** The type and some attributes, or the status. */
const ANSWERS = {
  "branch-deleted": ["branch.deleted", { branch: "feature/tax/eu", on_default_branch: false }],
  "branch-with-slash.1": ["branch.created", { branch: "feature/tax/eu" }],
  "branch-with-slash.2": ["push", { branch: "feature/tax/eu", on_default_branch: false, changed_files: ["tax.txt"] }],
  "issue-closed-form": ["issue.closed", { issue_title: "Rechnung über 0 € wird versandt" }],
  "issue-closed-two-hooks.1": ["issue.closed", { closed_at: "2027-01-03T10:23:30Z" }],
  "issue-closed-two-hooks.2": ["issue.closed", { closed_at: "2027-01-03T10:23:30Z" }],
  "issue-closed": ["issue.closed", { issue_number: 1, closer: "tester", labels: ["security"] }],
  "issue-comment": ["issue.commented", { comment_id: 2, comment_body: "Seen again today.", is_pull_request: false }],
  "issue-labeled": ["issue.labeled", { labels: ["security"], label: "" }],
  "issue-opened": ["issue.opened", { author: "tester", issue_body: "", labels: [], assignees: [] }],
  "issue-reopened": ["issue.reopened", { issue_number: 1 }],
  "pull-closed-unmerged": ["pull_request.closed", { pull_number: 3, head_branch: "drop", from_fork: false }],
  "pull-comment": ["issue.commented", { issue_number: 2, is_pull_request: true }],
  "pull-merged.1": ["pull_request.merged", { merger: "tester", merged_at: "2027-01-03T10:22:32Z" }],
  "pull-merged.2": ["push", { commits_count: 2, changed_files: ["tax.txt"] }],
  "pull-opened": ["pull_request.opened", { base_branch: "main", on_default_branch: true, draft: false }],
  "push-first.1": ["branch.created", { branch: "main", on_default_branch: true }],
  "push-first.2": ["push", { before: ZERO, on_default_branch: true }],
  "push-form": ["push", { head_message: "1 + 1 = 2 & 100%\n" }],
  "push-one-commit": ["push", { pusher: "tester", changed_files: ["db/migrations/001.sql"] }],
  "push-twelve-commits": ["push", { commits_count: 12, head_message: "Änderung 12 <b>&</b> 日本語 🎉\n" }],
  "release-published": ["release.published", { tag: "v1.0.0", release_name: "First release", prerelease: false }],
  "repo-created": ["repo.created", { repo_slug: "billing-service-v2", owner: "acme", fork: false, mirror: false }],
  "repo-deleted": ["repo.deleted", { repo_full_name: "acme/scratch" }],
  "tag.1": 422,
  "tag.2": ["tag.created", { tag: "v1.0.0" }],
  "test-button": 200,
  "workflow-cancelled": [
    "workflow.completed",
    { repo_full_name: "acme/app", workflow: "CI", conclusion: "cancelled", on_default_branch: true, run_number: 1 },
  ],
};

describe("recorded deliveries", () => {
  test("each has its answer here", () => {
    expect(readdirSync(RECORDED_FOLDER).sort()).toEqual(
      Object.keys(ANSWERS)
        .map((name) => `${name}.json`)
        .sort(),
    );
  });

  test.each(Object.entries(ANSWERS))("%s", (name, answer) => {
    const result = normaliseDelivery(recorded(name), builtInTypes);
    if (typeof answer === "number") return expect(result).toMatchObject({ status: answer });
    const [type, attributes] = answer;
    expect(result).toMatchObject({
      failures: [],
      envelopes: [
        {
          type: `gitea.${type}`,
          publisher: "gitea/webhook",
          attributes: { repo_full_name: REPO, private: false, sender: "tester", ...attributes },
        },
      ],
    });
  });

  test("under another event header, none becomes an event", () => {
    const events = new Set([...builtInTypes.values()].flatMap((type) => type.mappings.flatMap((m) => m.events)));
    for (const name of Object.keys(ANSWERS)) {
      const { headers, body } = recorded(name);
      for (const event of events) {
        if (event === headers["x-gitea-event"]) continue;
        const result = normaliseDelivery({ headers: { "x-gitea-event": event }, body }, builtInTypes);
        expect(result, `${name} as ${event}`).toMatchObject({
          status: 422,
          reason: expect.stringMatching(/^No event/),
        });
      }
    }
  });
});

describe("identity", () => {
  const idOf = (delivery) => eventsOf(delivery)[0].id;

  test("two hooks give one event under two delivery ids", () => {
    const [one, two] = [1, 2].map((hook) => eventsOf(recorded(`issue-closed-two-hooks.${hook}`))[0]);
    expect(one.id).toBe(two.id);
    expect(one.delivery_id).not.toBe(two.delivery_id);
    expect(idOf(recorded("issue-closed"))).not.toBe(one.id);
  });

  test("a form, JSON and Forgejo's route give the same id", () => {
    const form = recorded("push-form");
    expect(idOf({ ...form, body: new URLSearchParams(form.body).get("payload") })).toBe(idOf(form));
    expect(idOf({ ...form, source: "forgejo" })).toBe(idOf(form));
  });

  test("an id never changes between releases", () => {
    expect(idOf(recorded("repo-created"))).toBe("b2ebeba9d0a97726373821782c4cb0ab");
  });
});

describe("time", () => {
  const now = new Date("2027-02-01T00:00:00Z");

  test("is the mapping's, in UTC", () => {
    const delivery = recorded("issue-closed", ({ issue }) => {
      issue.closed_at = "2027-01-03T12:22:03+02:00";
    });
    const [event] = eventsOf(delivery, builtInTypes, now);
    expect([event.timestamp, event.attributes.closed_at]).toEqual(["2027-01-03T10:22:03Z", "2027-01-03T10:22:03Z"]);
  });

  test("is that of receipt for a push", () => {
    const [event] = eventsOf(recorded("push-one-commit"), builtInTypes, now);
    expect([event.timestamp, event.attributes.pushed_at]).toEqual(["2027-02-01T00:00:00Z", "2027-02-01T00:00:00Z"]);
  });
});

test.each([
  ["a private repository", { private: true }, "public"],
  ["an internal repository", { internal: true }, "public"],
  ["a limited owner", {}, "limited"],
  ["a private owner", {}, "private"],
])("%s is private", (_name, fields, visibility) => {
  const delivery = recorded("issue-opened", ({ repository }) => {
    Object.assign(repository, fields).owner.visibility = visibility;
  });
  expect(eventsOf(delivery)[0].attributes.private).toBe(true);
});

describe("changed_files", () => {
  const push = (fields) => eventsOf(recorded("push-twelve-commits", (payload) => Object.assign(payload, fields)))[0];
  const ten = Array(10).fill({ added: ["a"], modified: [], removed: [] });

  test("is incomplete when the list of commits was shortened", () => {
    expect(push({ total_commits: 8 })).toMatchObject({
      attributes: { commits_count: 8 },
      incomplete: ["changed_files"],
    });
    expect([5, 12].map((total_commits) => push({ total_commits }).attributes.all_listed)).toEqual([true, false]);
  });

  test("is incomplete when the forge may have stopped counting", () => {
    expect(push({ total_commits: 10, commits: ten, before: ZERO }).incomplete).toEqual(["changed_files"]);
    expect(
      [ZERO, "a".repeat(40)].map((before) => push({ total_commits: 10, commits: ten, before }).attributes.all_listed),
    ).toEqual([false, true]);
    expect(push({ total_commits: undefined }).incomplete).toEqual(["changed_files"]);
    expect(push({ total_commits: 1, commits: [{ added: null }] }).incomplete).toEqual(["changed_files"]);
  });
});

test.each([
  ["a deleted branch as a push", "push-one-commit", (payload) => Object.assign(payload, { after: ZERO })],
  ["a pull request as an issue", "issue-closed", ({ issue }) => Object.assign(issue, { pull_request: {} })],
  ["a draft release", "release-published", ({ release }) => Object.assign(release, { draft: true })],
  ["a new wiki page", "repo-created", (payload) => Object.assign(payload, { page: "Home" })],
])("%s is no event", (_name, file, change) => {
  expect(normaliseDelivery(recorded(file, change), builtInTypes)).toMatchObject({ status: 422 });
});

test("Forgejo's full refs give short names", () => {
  const { body } = recorded("branch-deleted", (payload) => Object.assign(payload, { ref: "refs/heads/fix/a" }));
  const [event] = eventsOf({ headers: { "x-forgejo-event": "delete" }, body });
  expect(event).toMatchObject({ type: "gitea.branch.deleted", attributes: { branch: "fix/a" } });
});

describe("workflows", () => {
  const { repository, sender } = JSON.parse(recorded("repo-created").body);

  function giteaRun(fields) {
    const delivery = recorded("workflow-cancelled", ({ workflow_run }) => Object.assign(workflow_run, fields));
    return eventsOf(delivery, builtInTypes, new Date("2027-02-01T00:00:00Z"))[0];
  }

  function forgejoRun(action, fields = {}) {
    const run = {
      repository,
      trigger_user: sender,
      workflow_id: "ci.yml",
      index_in_repo: 4,
      status: action === "failure" ? "failure" : "success",
      prettyref: "main",
      event: "push",
      html_url: "https://git.example.com/runs/4",
      stopped: "2027-01-03T11:00:00Z",
      ...fields,
    };
    return { headers: { "x-forgejo-event": `action_run_${action}` }, body: JSON.stringify({ action, run }) };
  }

  test("Gitea's", () => {
    expect(giteaRun({}).timestamp).toBe("2027-01-03T14:54:12Z");
    expect(giteaRun({ event: "pull_request_target" }).attributes.on_default_branch).toBe(false);
    expect(giteaRun({ completed_at: "1970-01-01T00:00:00Z" }).timestamp).toBe("2027-02-01T00:00:00Z");
  });

  test("Forgejo's", () => {
    expect(eventsOf(forgejoRun("failure"))).toMatchObject([
      {
        type: "gitea.workflow.completed",
        attributes: { repo_full_name: REPO, workflow: "ci.yml", conclusion: "failure", on_default_branch: true },
      },
    ]);
    const pull = forgejoRun("success", { prettyref: "#3", event: "pull_request" });
    expect(eventsOf(pull)[0].attributes).toMatchObject({ branch: "", on_default_branch: false });
  });

  test("Forgejo's recovery, which comes with a success, is not a second event", () => {
    expect(normaliseDelivery(forgejoRun("recover"), builtInTypes)).toMatchObject({ status: 422 });
  });
});

describe("a change", () => {
  const answers = (name, change, event?) => {
    const delivery = recorded(name, change);
    const headers = event ? { "x-forgejo-event": event } : delivery.headers;
    const { envelopes = [] } = normaliseDelivery({ ...delivery, headers }, builtInTypes) as any;
    return envelopes.map(({ type, provisional, attributes }) => ({ type: type.slice(6), provisional, ...attributes }));
  };

  test("of labels is provisional, since a delivery without any may be for a PUT", () => {
    expect(answers("issue-labeled", () => {})).toMatchObject([{ type: "issue.labeled", provisional: true }]);
    expect(answers("issue-labeled", ({ issue }) => (issue.labels = []))).toMatchObject([
      { type: "issue.unlabeled", provisional: true, label: "" },
    ]);
    expect(answers("issue-labeled", (payload) => (payload.action = "label_cleared"))).toMatchObject([
      { type: "issue.unlabeled", provisional: true, label: "security", labels: [] },
    ]);
  });

  const edit = (changes, fields) => (payload) => {
    Object.assign(payload, { action: "edited", changes: { added_labels: null, removed_labels: null, ...changes } });
    Object.assign(payload.pull_request, fields);
  };

  // Forgejo 7 has no `draft`.
  test.each([
    ["WIP: a", "a", false, ["edited", "ready_for_review"]],
    ["[wip] a", "a", undefined, ["edited", "ready_for_review"]],
    ["a", "wip: a", undefined, ["converted_to_draft", "edited"]],
    ["WIP: a", "[WIP] a", true, ["edited"]],
    ["WIP: a", "Draft: a", true, ["edited"]],
    ["Wipe it", "a", false, ["edited"]],
  ])("of the title %s to %s, with draft %s, gives %s", (from, title, draft, verbs) => {
    const types = answers("pull-opened", edit({ title: { from } }, { title, draft })).map(({ type }) => type);
    expect(types.sort()).toEqual(verbs.map((verb) => `pull_request.${verb}`));
  });

  test("of a text or a base branch names the field, and saving the same text is none", () => {
    expect(answers("pull-opened", edit({ body: { from: "" } }, { body: "New" }))).toMatchObject([
      { changed: ["body"], old_body: "", pull_body: "New" },
    ]);
    expect(answers("pull-opened", edit({ ref: { from: "dev" } }, {}))).toMatchObject([{ changed: ["base_branch"] }]);
    expect(answers("pull-opened", edit({ body: { from: "Same" } }, { body: "Same" }))).toEqual([]);
  });

  test.each([
    ["approved", "approved"],
    ["rejected", "changes_requested"],
    ["comment", "commented"],
  ])("that is Forgejo's pull_request_%s is a review", (verdict, review_state) => {
    const review = { type: `pull_request_review_${verdict}`, content: "Well" };
    const change = (payload) => Object.assign(payload, { action: "reviewed", review });
    expect(answers("pull-opened", change, `pull_request_${verdict}`)).toMatchObject([
      { type: "pull_request.reviewed", review_state, reviewer: "tester", review_body: "Well" },
    ]);
  });

  test("that deletes a tag has the short name, also from Forgejo's full ref", () => {
    const change = (payload) => Object.assign(payload, { ref_type: "tag", ref: "refs/tags/v1" });
    expect(answers("branch-deleted", change, "delete")).toMatchObject([{ type: "tag.deleted", tag: "v1" }]);
  });
});
