/** Which deliveries are one event, and which cause is the newer. The tests take the router's and a worker's turns. */
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { digest } from "../../src/common/json.ts";
import { packagePath } from "../../src/common/package-root.ts";
import { explain } from "../../src/operations/explain/explain.ts";
import { identifyEvents } from "../../src/routing/identity/identify.ts";
import { beginRouting, routeEvents } from "../../src/routing/route.ts";
import { storeEvents } from "../../src/store/events.ts";
import { fence, markdown } from "../support/definitions.ts";
import { eventsOf, fromGithub, githubIssue, recorded } from "../support/deliveries.ts";
import { startFakeRest } from "../support/fake-rest.ts";
import { fromKuma, sentryIssue } from "../support/monitors.ts";
import { createStage } from "../support/stage.ts";

const on = (type, ...rules) =>
  markdown(`trigger: { type: event, event_type: ${type} }`, ...rules.map((rule) => fence("rule", rule)));
const FIRING = "alertmanager.alert.firing";
const FILES = {
  "activity-definitions/alerts.md": readFileSync(packagePath("examples/alerts.md"), "utf8"),
  "activity-definitions/errors.md": readFileSync(packagePath("examples/sentry-errors.md"), "utf8"),
  "activity-definitions/outages.md": readFileSync(packagePath("examples/outages.md"), "utf8"),
  "activity-definitions/sticky.md": on(
    FIRING,
    `id: keep\ncondition: event.severity == "sticky"
task: { repo: acme/ops, key: "{{ event.fingerprint }}", title: "{{ event.alertname }}", on_closed: reopen, on_repeat: comment }`,
  ),
  "activity-definitions/asked.md": on(
    `${FIRING} }\ngovernance: { approval: always`,
    `id: ask\ncondition: event.severity == "asked"\ntask: { repo: acme/ops, key: "{{ event.fingerprint }}", title: asked }`,
  ),
  "activity-definitions/plain.md": on(
    FIRING,
    `id: any\ncondition: event.severity == "plain"\ntask: { repo: acme/ops, title: "{{ event.alertname }}", body: "{{ event.summary }}" }`,
    `id: full\ncondition: event.summary == "100%"\ntask: { repo: acme/ops, title: "{{ event.alertname }} is full" }`,
  ),
  "activity-definitions/follow.md": on(
    "[github.issue.opened, github.issue.closed]",
    `id: open\non: github.issue.opened\ntask: { key: "{{ event.issue_title }}", title: "{{ event.issue_title }}" }`,
    `id: close\non: github.issue.closed\nresolve: { key: "{{ event.issue_title }}" }`,
  ),
};

let stage;
let tracker;
beforeAll(async () => {
  tracker = await startFakeRest();
  stage = await createStage(FILES, tracker.settings);
});
afterAll(() => stage.remove().then(tracker.close));

/** Routes them in one batch, and carries the runs out. Gives how many were new. */
async function route(...envelopes) {
  const events = envelopes.flat().map((envelope) => ({ envelope, chain: [] }));
  const { stored, runs } = await stage.db.$transaction(async (tx) =>
    routeEvents(tx, await beginRouting(tx, stage.store.catalogues), events),
  );
  for (const { run } of runs) expect((await stage.pass(run)).error ?? null).toBeNull();
  return stored;
}
const issues = (title) => tracker.issues.filter((issue) => issue.title === title);
const states = (title) => issues(title).map(({ state }) => state);

describe("alerts", () => {
  function alert(status, name, { severity = "warning", summary = name, receiver = "ops" } = {}) {
    const times = { startsAt: "2026-12-01T09:00:00Z", endsAt: "2026-12-01T10:00:00Z" };
    const one = {
      status,
      fingerprint: name,
      labels: { alertname: name, severity },
      annotations: { summary },
      ...times,
    };
    return eventsOf({ source: "alertmanager", headers: {}, body: JSON.stringify({ receiver, alerts: [one] }) });
  }

  test("the issue ends in the state of the last notification, whatever the sequence", async () => {
    let count = 0;
    const batches = fc.array(fc.array(fc.constantFrom("firing", "resolved"), { minLength: 1, maxLength: 2 }), {
      maxLength: 3,
    });
    const property = fc.asyncProperty(batches, async (rest) => {
      const name = `flapping ${count++}`;
      const all = [["firing"], ...rest];
      for (const batch of all) await route(...batch.map((status) => alert(status, name)));
      expect(states(name)).toEqual([all.flat().at(-1) === "firing" ? "open" : "closed"]);
    });
    const examples = [[[["resolved"], ["firing"]]], [[["resolved"], ["firing"], ["resolved"]]]];
    await fc.assert(property, { seed: 7, numRuns: 10, examples });
  });

  test("a repeat reopens an issue that was closed by hand, and otherwise writes nothing", async () => {
    const firing = () => alert("firing", "sticky", { severity: "sticky" });
    await route(firing());
    const [repeat] = firing();
    await route(repeat);
    expect(await stage.db.ledgerStep.count({ where: { lineage: "sticky" } })).toBe(1);
    expect((await explain(stage.store, repeat.id)).causes[0].notes).toEqual([expect.stringContaining("word for word")]);

    issues("sticky")[0].state = "closed";
    await route(firing(), firing());
    expect(states("sticky")).toEqual(["open"]);
    expect(tracker.comments.filter(({ issue }) => issue === issues("sticky")[0].number)).toEqual([]);
  });

  test("repeats ask for no further approval", async () => {
    for (let n = 0; n < 3; n++) await route(alert("firing", "asked", { severity: "asked" }));
    expect(await stage.db.approval.count()).toBe(1);
  });

  test("a repeat opens the issue that the first report did not get", async () => {
    const events = alert("firing", "late").map((envelope) => ({ envelope, chain: [] }));
    await stage.db.$transaction(async (tx) => storeEvents(tx, await identifyEvents(tx, events), 1));
    await route(alert("firing", "late"));
    expect(states("late")).toEqual(["open"]);
  });

  test("each rule without a key acts once while an alert fires, on the first report that it matches", async () => {
    for (const summary of ["81%", "81%", "97%", "100%", "99%", "100%"]) {
      await route(alert("firing", "disk", { severity: "plain", summary }));
    }
    expect([issues("disk").length, issues("disk is full").length]).toEqual([1, 1]);
  });

  test("each receiver's notifications are events of their own", async () => {
    for (const receiver of ["ops", "dba", "ops"])
      await route(alert("firing", "twice", { severity: "plain", receiver }));
    expect(issues("twice")).toHaveLength(2);
  });

  test("a message that the bus delivers again is no further report", async () => {
    const batch = [alert("firing", "again"), alert("resolved", "again")];
    expect([await route(...batch), await route(...batch)]).toEqual([2, 0]);
  });

  test("an alert that was stored by its identity alone is still firing, and not new", async () => {
    const [{ report, ...stored }] = alert("firing", "old", { severity: "plain" });
    const id = digest([
      "alertmanager",
      FIRING,
      ["old", { alertname: "old", severity: "plain" }, "2026-12-01T09:00:00Z"],
    ]);
    await route({ ...stored, id });
    await route(alert("firing", "old", { severity: "plain" }));
    await route(alert("firing", "old", { severity: "plain", summary: "worse" }));
    expect(issues("old")).toHaveLength(1);
  });
});

test("an event dated 2072 does not silence its key", async () => {
  const issue = (action, time) =>
    eventsOf(
      fromGithub("issues", { action, issue: githubIssue({ title: "clock", created_at: time, closed_at: time }) }),
    );
  const [future] = issue("opened", "2072-01-01T00:00:00Z");
  await route(future);
  await route(issue("closed", new Date().toISOString()));
  expect(states("clock")).toEqual(["closed"]);
  const [{ event, notes }] = (await explain(stage.store, future.id)).causes;
  expect([event.timestamp, notes]).toEqual(["2072-01-01T00:00:00Z", [expect.stringContaining("after its receipt")]]);
});

describe("an App's hook and an organisation's", () => {
  function deliveries(title, indent) {
    const { headers, body } = fromGithub("issues", { action: "opened", issue: githubIssue({ title }) });
    const text = (more) => JSON.stringify({ ...JSON.parse(body), ...more }, null, indent);
    return [{}, { installation: { id: 5 } }].map((more) => eventsOf({ headers, body: text(more) })[0]);
  }

  test.each([0, 2])("give one event in either order, with JSON indented by %i", async (indent) => {
    const [org, app] = deliveries(`first ${indent}`, indent);
    expect([await route(org), await route(app)]).toEqual([1, 0]);
    expect((await explain(stage.store, app.id)).causes).toMatchObject([{ event: { id: org.id } }]);
    expect(await route(deliveries(`second ${indent}`, indent).reverse())).toBe(1);
  });

  test("an App's delivery that was stored by its whole text is not new", async () => {
    const [, app] = deliveries("stored", 0);
    const { aliases, ...stored } = app;
    expect([await route({ ...stored, id: aliases[0] }), await route(app)]).toEqual([1, 0]);
  });
});

describe("a release", () => {
  const fromGitea = (id, action, fields = {}) =>
    eventsOf(
      recorded("release-published", (payload) =>
        Object.assign(Object.assign(payload, { action }).release, {
          id,
          html_url: `https://git.example.com/${id}`,
          ...fields,
        }),
      ),
    );
  const ofGithub = (id, action, prerelease) =>
    eventsOf(fromGithub("release", { action, release: { id, tag_name: `v${id}`, html_url: `u${id}`, prerelease } }));

  test("that Gitea sends as updated is published once, however often it is edited", async () => {
    expect([await route(fromGitea(1, "updated")), await route(fromGitea(1, "updated", { body: "More" }))]).toEqual([
      1, 0,
    ]);
    expect([await route(fromGitea(2, "published")), await route(fromGitea(2, "updated"))]).toEqual([1, 0]);
  });

  test("on GitHub is one event, and a promoted pre-release a second", async () => {
    expect(await route(ofGithub(1, "released", false), ofGithub(1, "published", false))).toBe(1);
    expect([await route(ofGithub(2, "published", true)), await route(ofGithub(2, "released", false))]).toEqual([1, 1]);
  });

  test("that is announced again, after it was deleted, is another event", async () => {
    const [first, second] = [fromGitea(3, "published"), fromGitea(3, "published", { body: "Anew" })];
    expect([await route(first), await route(first), await route(second)]).toEqual([1, 0, 1]);
  });
});

test("an activity that is done n times gives n events, however its webhooks and catch-up interleave", async () => {
  let count = 0;
  const fates = fc.array(fc.constantFrom("delivered", "lost", "replayed"), { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(fates, fc.infiniteStream(fc.boolean()), async (all, choices) => {
    const ref = `branch-${count++}`;
    const deletion = (n) => eventsOf(recorded("branch-deleted", (payload) => Object.assign(payload, { ref, n })))[0];
    const webhooks = all.flatMap((fate, n) => Array(["lost", "delivered", "replayed"].indexOf(fate)).fill(deletion(n)));
    const caughtUp = all.flatMap((_fate, n) => Array(2).fill({ ...deletion(n), id: `${ref}-${n}`, caught_up: true }));
    let stored = 0;
    while (webhooks.length + caughtUp.length > 0) {
      const [first, second] = choices.next().value ? [webhooks, caughtUp] : [caughtUp, webhooks];
      stored += await route(first.splice(0, 1), choices.next().value ? second.splice(0, 1) : []);
    }
    expect(stored).toBe(all.length);
  });
  await fc.assert(property, { seed: 11, numRuns: 15 });
});

test("an issue follows an error in Sentry, through retries, a regression and its archiving", async () => {
  const regressed = { substatus: "regressed" };
  for (const [delivery, state] of [
    [sentryIssue("created"), "open"],
    [sentryIssue("resolved"), "closed"],
    [sentryIssue("created", { count: "13" }), "closed"],
    [sentryIssue("unresolved", regressed), "open"],
    // These are the very texts of the first time.
    [sentryIssue("resolved"), "closed"],
    [sentryIssue("unresolved", regressed), "open"],
    [sentryIssue("ignored"), "closed"],
    [sentryIssue("archived"), "closed"],
  ]) {
    await route(eventsOf(delivery));
    expect(states("SHOP-9: TypeError: cart is null"), delivery.body).toEqual([state]);
  }
});

test("an issue follows a monitor in Uptime Kuma, through resends and a delivery that is overtaken", async () => {
  const at = (minute) => new Date(Date.now() - (10 - minute) * 60_000);
  for (const [delivery, state] of [
    [fromKuma(0, at(0)), "open"],
    [fromKuma(0, at(1), { important: false }), "open"],
    [fromKuma(1, at(3)), "closed"],
    [fromKuma(0, at(2), { important: false }), "closed"],
    [fromKuma(0, at(4)), "open"],
    [fromKuma(1, at(5)), "closed"],
  ]) {
    await route(eventsOf(delivery));
    expect(states("Shop is down"), delivery.body).toEqual([state]);
  }
});
