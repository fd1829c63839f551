import { expect, onTestFinished, test } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { causeOfEvents } from "../../../src/language/event.ts";
import { planRun } from "../../../src/language/planning/plan-run.ts";
import { contextReader } from "../../../src/worker/context/reader.ts";
import { builtIn, fence, folderWith, markdown, parse } from "../../support/definitions.ts";
import { startFakeGitHub } from "../../support/fake-github.ts";
import { event } from "../../support/planning.ts";

const read = (types: string, keys = "") =>
  parse(
    markdown(
      `trigger: { type: event, event_type: [${types}] }\ncontext_sources: [{ name: it, type: issue${keys} }]`,
      fence("rule", 'id: a\ntask: { title: "{{ context.it.title }}" }'),
    ),
  );

test.each([
  ["", "gitea.issue.opened", { issue_number: 7 }, "7"],
  ["", "gitea.pull_request.opened", { pull_number: 8 }, "8"],
  [", number: 12", "gitea.issue.opened", { issue_number: 7 }, "12"],
  [', number: "{{ size(event.labels) + 1 }}"', "gitea.issue.opened", { labels: ["a"] }, "2"],
])("with %j on %s it asks for the right number", async (keys, type, attributes, number) => {
  const { definition } = read("gitea.issue.opened, gitea.pull_request.opened", keys);
  const requests = [];
  const fetchContext = async (request) => requests.push(request) && { title: "Now" };
  const { steps } = await planRun(definition, causeOfEvents([event(attributes, { type })]), builtIn, { fetchContext });
  expect(requests).toMatchObject([{ tracker: "gitea", repo: "acme/app", number }]);
  expect(steps).toMatchObject([{ input: { title: "Now" } }]);
});

test.each([
  ["", '"number" is required'],
  [", number: twelve", "write an issue's number"],
  [", number: 0", "write an issue's number"],
  [', number: "{{ event.issue_number }}"', "issue_number"],
])("on a push, %j is refused", (keys, message) => {
  expect(read("gitea.push", keys).problems).toMatchObject([{ message: expect.stringContaining(message) }]);
});

test("an issue that was transferred is not read in its new repository", async () => {
  const github = await startFakeGitHub();
  onTestFinished(() => void github.close());
  const [from, to] = [github.addRepo("acme/app"), github.addRepo("acme/secret", { private: true })];
  const issue = github.addIssue(from, { title: "A hole" });
  const settings = loadSettings(
    { ISSUE_SINK: "github", GITHUB_API_URL: github.url, GITHUB_TOKEN: github.token },
    folderWith({}),
  );
  const request = { name: "it", type: "issue", tracker: "github", repo: "acme/app", number: `${issue.number}` };
  expect(await contextReader(settings).fetchContext(request)).toMatchObject({ title: "A hole" });
  await github.transferIssue(from, issue, to);
  await expect(contextReader(settings).fetchContext(request)).rejects.toThrow("has been transferred");
});

test("a pull request comes with its reviews, and an issue is not taken for one", async () => {
  const github = await startFakeGitHub();
  const repo = github.addRepo("acme/app");
  const reviews = [{ author: "ana", state: "APPROVED", submitted_at: "2027-01-04T09:00:00Z" }];
  github.addIssue(repo, { pull: true, reviews, requested_reviewers: ["ben"] });
  github.addIssue(repo, {});
  const source = { name: "it", type: "pull_request", tracker: "github", repo: "acme/app" };
  const fetchPull = (number: string) =>
    contextReader(loadSettings(github.settings, folderWith({}))).fetchContext({
      ...source,
      number,
      fields: ["reviews", "requested_reviewers"],
    });
  onTestFinished(github.close);
  expect(await fetchPull("1")).toMatchObject({
    requested_reviewers: ["ben"],
    reviews: [{ author: "ana", state: "approved" }],
  });
  await expect(fetchPull("2")).rejects.toThrow("is an issue, not a pull request");
});
