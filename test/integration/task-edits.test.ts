/** What edits of one of our issues on GitHub raise. chains.test.ts has the same for Gitea, through a running service. */
import { afterAll, expect, test } from "vitest";
import { takeFromOutbox } from "../../src/routing/router.ts";
import { eventsOf, fromGithub, githubIssue } from "../support/deliveries.ts";
import { startFakeGitHub } from "../support/fake-github.ts";
import { definitionFile, onEvents } from "../support/manual.ts";
import { route, routeWebhooks } from "../support/routing.ts";
import { COMPLETED, createStage } from "../support/stage.ts";
import { queueRun } from "../support/steps.ts";

const github = await startFakeGitHub();
const repo = github.addRepo("acme/app");
const task = { repo: "acme/app", key: "k", on_repeat: "refresh", due: "2031-01-01" };
const stage = await createStage(
  {
    ...definitionFile(
      "maker",
      { params: { text: { type: "string" } } },
      { task: { ...task, title: "{{ params.text }}", body: "{{ params.text }}" } },
    ),
    ...definitionFile("follower", onEvents("task.updated"), { condition: "false", task: { title: "T" } }),
  },
  { ...github.settings, ISSUE_SINK: "github" },
);
afterAll(() => Promise.all([stage.remove(), github.close()]));

async function make(text: string) {
  expect(await stage.pass(await queueRun(stage, "maker", { text }))).toMatchObject(COMPLETED);
  const { title, body } = repo.issues[0];
  return { title, body };
}

/** The event for an edit from one title and body to another. */
function edited(login: string, from, to) {
  const changes = Object.fromEntries(
    ["title", "body"].filter((name) => from[name] !== to[name]).map((name) => [name, { from: from[name] }]),
  );
  const issue = githubIssue({ ...to, number: 1, labels: [], assignees: [], updated_at: new Date().toISOString() });
  return eventsOf(fromGithub("issues", { action: "edited", changes, issue, sender: { login } }));
}

async function updates(envelopes) {
  const { echoes } = await routeWebhooks(stage, null, envelopes);
  const raised = (await stage.db.outboxEvent.findMany()).map(({ envelope }: any) => envelope.attributes);
  await route(stage, takeFromOutbox);
  return { echoes, raised };
}

test("a person's edit raises task.updated at once and once, and the webhook for our own refresh does not", async () => {
  const [first, second] = [await make("One"), await make("Two")];
  await route(stage, takeFromOutbox);
  const { account } = await stage.db.trackerWrite.findFirstOrThrow();
  expect(await updates(edited(account, first, second))).toEqual({ echoes: 1, raised: [] });

  // Under the service's own account, and in a browser.
  const third = { title: "Mine", body: second.body.replace("Two", "Three").replaceAll("\n", "\r\n") };
  const edit = edited(account, second, third);
  expect(await updates([...edit, ...edit])).toMatchObject({
    echoes: 0,
    raised: [
      {
        ...{ changed: ["title", "body"], changed_by: account },
        old: { title: "Two", body: "Two", due: task.due },
        new: { title: "Mine", body: "Three", due: task.due },
      },
    ],
  });
});
