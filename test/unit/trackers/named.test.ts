import { readdirSync } from "node:fs";
import Fastify from "fastify";
import { describe, expect, test } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { signDelivery } from "../../../src/ingest/signatures.ts";
import { webhookRoutes } from "../../../src/ingest/webhooks.ts";
import { normaliseDelivery } from "../../../src/language/events/delivery.ts";
import { addressed } from "../../../src/language/events/delivery-file.ts";
import { readEnvelope } from "../../../src/language/events/envelope.ts";
import { attributesOf, forgeOf } from "../../../src/language/events/forge.ts";
import { senderAt } from "../../../src/language/events/sources.ts";
import { trackerFor } from "../../../src/language/planning/target-tracker.ts";
import { rehearse } from "../../../src/language/testing/rehearse.ts";
import { runTest } from "../../../src/language/testing/run-test.ts";
import { readWorkspace } from "../../../src/language/workspace.ts";
import { refuseTakenRoutes } from "../../../src/operations/named-trackers.ts";
import { configureSinks } from "../../../src/trackers/configure.ts";
import { FORGE_NAMES } from "../../../src/trackers/registry.ts";
import { fence, folderWith, markdown } from "../../support/definitions.ts";
import { builtInTypes, eventsOf, fromGithub, RECORDED_FOLDER, recorded, typesWith } from "../../support/deliveries.ts";
import { twoGiteas } from "../../support/named-trackers.ts";

const TWO = twoGiteas();
const settingsOf = (variables) => loadSettings(variables, import.meta.dirname);
const { knownTrackers } = settingsOf(TWO);

describe("the settings", () => {
  test("give any number of each kind, beside the built-in names", () => {
    const settings = settingsOf({
      ...TWO,
      ISSUE_SINK: " Home, work,my-hub,gitea,desk",
      ...{ TRACKER_HOME_KIND: "Forgejo ", GITEA_URL: "https://git.example/", GITEA_TOKEN: "t" },
      ...{ TRACKER_MY_HUB_KIND: "github", TRACKER_MY_HUB_TOKEN: "t" },
      ...{ TRACKER_DESK_KIND: "rest", TRACKER_DESK_URL: "https://desk.example/" },
    });
    expect(configureSinks(settings).map(({ name }) => name)).toEqual(["home", "work", "my-hub", "gitea", "desk"]);
    expect(settings.knownTrackers.map(({ kind }) => kind.name)).toEqual(["gitea", "gitea", "github", "gitea", "rest"]);
    expect(settings.trackers.at(-1).values.url).toBe("https://desk.example");
  });

  test.each(FORGE_NAMES)("give a second forge of the kind %s its own variables and route", (kind) => {
    const given = { TRACKER_TWO_KIND: kind, TRACKER_TWO_URL: "https://two.example", TRACKER_TWO_TOKEN: "t" };
    const settings = settingsOf({ ISSUE_SINK: "two", ...given });
    expect(configureSinks(settings).map(({ name }) => name)).toEqual(["two"]);
    expect(senderAt("two", settings.knownTrackers)).toEqual({ source: kind, forge: "two" });
  });

  const desk = { ISSUE_CORE_URL: "https://desk.example" };
  const gitlab = { GITLAB_URL: "https://lab.example", GITLAB_TOKEN: "t" };
  test.each([
    [gitlab, ["gitlab"]],
    [{ ...gitlab, ...desk }, ["rest", "gitlab"]],
    [{ GITLAB_URL: gitlab.GITLAB_URL }, ["null"]],
    [{ ...desk, GITLAB_URL: "lab.example" }, ["rest"]],
    [{ ...desk, ...gitlab, GITLAB_URL: "lab.example", ISSUE_SINK: "rest" }, ["rest"]],
  ])("that another program has left for GitLab change no default: %o", (variables, names) => {
    expect(configureSinks(settingsOf(variables)).map(({ name }) => name)).toEqual(names);
  });

  const named = (name, kind = "gitea") => ({ ISSUE_SINK: name, [`TRACKER_${name.toUpperCase()}_KIND`]: kind });
  test.each([
    [{ ISSUE_SINK: "gitae" }, /ISSUE_SINK: .*did you mean "gitea".*TRACKER_GITAE_KIND/],
    [{ ISSUE_SINK: "work home" }, /ISSUE_SINK: separate the names with commas/],
    [named("work", "jira"), /TRACKER_WORK_KIND: must be one of gitea, github/],
    [named("work", "null"), /TRACKER_WORK_KIND: must be one of/],
    [named("work"), /^TRACKER_WORK_URL is not set/],
    [{ ...TWO, TRACKER_HOME_URL: "git.example" }, /TRACKER_HOME_URL: must be an http/],
    [{ ...TWO, TRACKER_HOME_TOKEN: "" }, /^TRACKER_HOME_TOKEN is not set/],
    [{ ...named("hub", "github"), TRACKER_HUB_APP_ID: "1" }, /^TRACKER_HUB_APP_PRIVATE_KEY_FILE is not set/],
    [{ ...named("hub", "github"), GITHUB_TOKEN: "of another" }, /^TRACKER_HUB_TOKEN is not set/],
    [named("github"), /TRACKER_GITHUB_KIND: the name github is built in/],
    [{ TRACKER_GITEA_URL: "https://git.example" }, /TRACKER_GITEA_URL: .*Set GITEA_URL instead/],
    [named("forgejo"), /ISSUE_SINK: \/webhooks\/forgejo belongs to the tracker gitea/],
    [named("gitea_previous"), /ISSUE_SINK: .*previous webhook secret/],
    [{ ...named("a_b"), ISSUE_SINK: "a-b,a_b" }, /ISSUE_SINK: "a-b" and "a_b" would have the same variables/],
  ])("refuse %o", (variables, message) => {
    expect(() => configureSinks(settingsOf(variables))).toThrow(message);
  });

  test("cannot give a forge the route of a mapping's source", () => {
    expect(() => refuseTakenRoutes(settingsOf(named("alertmanager")), builtInTypes)).toThrow(/^ISSUE_SINK: .*source/);
    expect(() => refuseTakenRoutes(settingsOf(TWO), builtInTypes)).not.toThrow();
  });
});

describe("events", () => {
  const from = (forge, delivery) => addressed({ ...delivery, forge }, knownTrackers);
  const idsOf = ({ id, aliases = [], activity }) => [id, ...aliases, ...(activity ? [activity.key] : [])];

  test("of the same text from three Giteas share no id, and reach the router as they are", () => {
    const names = readdirSync(RECORDED_FOLDER).map((file) => file.replace(/\.json$/, ""));
    const taken = names
      .map((name) => recorded(name))
      .filter((one) => "envelopes" in normaliseDelivery(one, builtInTypes));
    expect(taken.length).toBeGreaterThan(20);
    for (const delivery of taken) {
      const events = ["gitea", "work", "home"].map((forge) => eventsOf(from(forge, delivery))[0]);
      expect(events.map((event) => [forgeOf(event), attributesOf(event).forge, event.forge])).toEqual([
        ["gitea", "gitea", undefined],
        ["work", "work", "work"],
        ["home", "home", "home"],
      ]);
      expect(idsOf(events[0])).toEqual(idsOf(eventsOf(delivery)[0]));
      const ids = events.flatMap((event) => [...new Set(idsOf(event))]);
      expect(new Set(ids).size).toBe(ids.length);
      expect(readEnvelope(events[1], builtInTypes, { via: "bus" })).toMatchObject({ envelope: { forge: "work" } });
    }
  });

  test("of a user's own type keep their forge apart too, and an attribute of that name", () => {
    const mapping = `source: gitea\nidentity: payload.repository.id\nattributes: { forge: '"mine"' }`;
    const types = typesWith(
      markdown("type: own\npublisher: acme\nattributes: { forge: string }", fence("mapping", mapping)),
    );
    const [work, home] = ["work", "home"].map((forge) => eventsOf(from(forge, recorded("repo-created")), types).at(-1));
    expect([work.type, forgeOf(work), attributesOf(work).forge]).toEqual(["own", "work", "mine"]);
    expect(work.id).not.toBe(home.id);
  });

  test("from no forge cannot claim one", () => {
    const types = typesWith(markdown("type: own\npublisher: acme\nattributes: { forge: string }"));
    const given = { type: "own", attributes: { forge: "work" } };
    expect(forgeOf(Object(readEnvelope(given, types, { via: "api" })).envelope)).toBeNull();
    for (const via of ["api", "bus"] as const)
      expect(readEnvelope({ ...given, forge: "work" }, types, { via })).toMatchObject({ status: 422 });
  });

  test("arrive at the name's route under its own secret, also the previous one", async () => {
    const variables = {
      WEBHOOK_SECRET_WORK: "new",
      WEBHOOK_SECRET_WORK_PREVIOUS: "old",
      WEBHOOK_SECRET_GITEA: "other",
    };
    const [published, refused] = [[], []];
    const app = Fastify().register(
      webhookRoutes({
        ...{ variables, trackers: knownTrackers, eventTypes: () => builtInTypes },
        publish: async ({ type, forge }) => void published.push(`${forge} ${type}`),
        onRefused: ({ source, status, reason }) => refused.push(`${source} ${status} ${reason}`),
      }),
    );
    async function post(route, secret, delivery = recorded("repo-created")) {
      const { headers, body } = signDelivery({ ...delivery, source: "gitea" }, { WEBHOOK_SECRET_GITEA: secret });
      await app.inject({ method: "POST", url: `/webhooks/${route}`, headers, body });
    }
    for (const secret of ["new", "old", "other"]) await post("work", secret);
    for (const route of ["home", "elsewhere"]) await post(route, "new");
    await post("work", "new", fromGithub("ping", {}));
    expect(published).toEqual(["work gitea.repo.created", "work gitea.repo.created"]);
    expect(refused).toEqual([
      expect.stringMatching(/^work 401 WEBHOOK_SECRET_WORK is not the sender's/),
      expect.stringMatching(/^home 401 WEBHOOK_SECRET_HOME is not set/),
      expect.stringMatching(/^unknown 404/),
      expect.stringMatching(/^work 400/),
    ]);
  });

  test("of a name that is gone send no task to another tracker", () => {
    const to = (origin) => trackerFor(["work", "home"], { input: {}, origin });
    expect(["home", "gone", "github", null].map(to)).toEqual(["home", "gone", "work", "work"]);
  });
});

/** A project with one definition, in the source ./team. */
function project({
  trigger = "{ type: event, event_type: forge.issue.opened }",
  rule = "task: { title: T }",
  head = "",
  entry = "",
  tests = [],
  variables = TWO as object,
}) {
  const root = folderWith({
    "team/d.md": markdown(
      `trigger: ${trigger}\n${head}`,
      fence("rule", `id: r\n${rule}`),
      ...tests.map((one) => fence("test", one)),
    ),
    "team/opened.json": JSON.stringify(recorded("issue-opened")),
    ...(entry && { "policy.yaml": `sources: { team: { ${entry} } }` }),
  });
  const { problems, files, catalogue } = readWorkspace(
    loadSettings({ ...variables, ACTIVITY_DEFINITION_DIRS: "team" }, root),
  );
  async function passes() {
    expect(problems).toEqual([]);
    const [{ definition, tests: read }] = files;
    expect(read).toHaveLength(tests.length);
    for (const one of read)
      expect(await runTest(one, definition, `${root}/team/d.md`, catalogue)).toMatchObject({
        errors: [],
        differences: [],
      });
  }
  /** What a manual run's rule comes to, and what it is given of a list. */
  async function play(value) {
    const cause = { kind: "manual", now: "2027-01-04T09:00:00Z", params: {} } as const;
    const inputs = { fetchContext: async () => value, completeList: null };
    const { rules, tasks } = await rehearse(files[0].definition, cause, catalogue, inputs);
    return tasks[0]?.title ?? rules[0].reason;
  }
  return { play, problems: problems.map(({ message }) => message), passes };
}

describe("check", () => {
  const to = (tracker) => `task: { title: T, tracker: ${tracker} }`;
  test.each([
    [{ rule: to("home") }, null],
    [{ rule: to("hom") }, /unknown tracker "hom"; did you mean "home"/],
    [{ rule: to("work"), variables: {} }, null],
    [{ rule: to("gitea2"), variables: {} }, null],
    [{ rule: to("gitae"), variables: {} }, /did you mean "gitea"/],
    [{ head: "context_sources: [{ name: c, type: issues, tracker: wrok }]" }, /unknown forge "wrok"/],
    [{ head: "context_sources: [{ name: c, type: issues, tracker: rest }]", variables: {} }, /unknown forge "rest"/],
    [{ head: "governance: { repos: ['wrok:acme/*'] }" }, /did you mean "work"/],
    [{ entry: "read: ['*/*', '!hom:acme/secrets']" }, /did you mean "home"/],
    [{ entry: "read: ['work:!acme/secrets']" }, /"!NAME:acme\/secrets"/],
    [{ entry: "write: ['work:*']", rule: "task: { title: T, repo: a/b }" }, null],
    [{ entry: "write: ['work:*']", rule: "task: { title: T, repo: a/b, tracker: home }" }, /write to home:a\/b/],
    [{ tests: ["forge: hom\nexpect: { tasks: [] }"] }, /did you mean "home"/],
    [{ tests: ["forge: work\nevent_type: github.issue.opened\nexpect: { tasks: [] }"] }, /work does not send github/],
  ])("%o", (given, message) => {
    expect(project(given).problems).toEqual(message ? [expect.stringMatching(message)] : []);
  });
});

const ISSUE = "event: { repo_full_name: acme/app, issue_number: 1 }";

describe.each([
  ["with the operator's settings", TWO],
  ["without them", {}],
])("a test fence, %s,", (_name, variables) => {
  test("gives the forge, which is the default tracker", () =>
    project({
      variables,
      rule: 'task: { title: "{{ event.forge }} {{ run.event_type }}" }',
      tests: [
        `${ISSUE}\nexpect: { tasks: [{ title: gitea gitea.issue.opened }] }`,
        `forge: github\n${ISSUE}\nexpect: { tasks: [{ title: github github.issue.opened }] }`,
        `forge: home\n${ISSUE}\nexpect: { tasks: [{ tracker: home, title: home gitea.issue.opened }] }`,
        "event: { forge: home, repo_full_name: acme/app }\nexpect: { tasks: [{ tracker: home }] }",
        "forge: home\ndelivery: opened.json\nexpect: { tasks: [{ tracker: home }] }",
      ],
    }).passes());

  const wait = (key, cancel_on) => `wait: { for: 1h, key: "${key}", cancel_on: [${cancel_on}] }\ntask: { title: T }`;
  const BY_ISSUE = "{{ event.repo_full_name }}#{{ event.issue_number }}";
  test.each([
    [wait(BY_ISSUE, "forge.issue.closed"), "event_type: forge.issue.closed", "cancelled"],
    [wait(BY_ISSUE, "forge.issue.closed"), "event_type: forge.issue.closed, forge: home", "elapsed"],
    [wait(BY_ISSUE, "forge.issue.closed"), "event_type: forge.issue.closed, forge: github", "elapsed"],
    [wait(BY_ISSUE, "forge.issue.closed"), "forge: work", "elapsed repeat"],
    [wait(BY_ISSUE, "forge.issue.closed"), "forge: home", "elapsed elapsed"],
    [wait("all", "forge.issue.closed"), "forge: home, event: { repo_full_name: a/b }", "elapsed repeat"],
    [wait("all", "forge.issue.closed"), "event_type: forge.issue.closed, forge: home", "cancelled"],
    [
      wait(BY_ISSUE, `{ event_type: gitea.issue.closed, condition: event.forge == 'home' }`),
      "event_type: gitea.issue.closed, forge: home",
      "cancelled",
    ],
    [
      `on: gitea.issue.opened\n${wait(BY_ISSUE, "github.issue.closed")}`,
      "event_type: github.issue.closed",
      "cancelled",
    ],
  ])("keeps waits apart: %s, then %s", (rule, later, statuses) => {
    const waits = statuses.split(" ").map((status) => `{ status: ${status} }`);
    const tests = [`forge: work\n${ISSUE}\nlater: [{ after: 5m, ${later} }]\nexpect: { waits: [${waits}] }`];
    return project({ variables, rule, tests }).passes();
  });

  test.each([
    [{ entry: "write: ['work:acme/*']" }, "tasks: [], refusals: [{ step: task }]"],
    [{ entry: "write: ['*/*', '!home:acme/app']" }, "tasks: [], refusals: [{ step: task }]"],
    [{ head: "governance: { repos: ['Work:*'] }" }, "tasks: [], refusals: [{ step: task }]"],
    [{ entry: "read: ['work:acme/*', 'home:other/*']" }, "rules: { r: not_matched }"],
  ])("shows that the policy tells two forges apart: %o", (given, refused) => {
    const tests = [`forge: work\n${ISSUE}\nexpect: { tasks: [{}] }`, `forge: home\n${ISSUE}\nexpect: { ${refused} }`];
    return project({ ...given, variables, tests }).passes();
  });

  test.each([
    ["", "[{ unless_private: acme/app }]"],
    ["private_to_public: ['work:acme/app']", "[{ unless_private: acme/app }]"],
    ["private_to_public: ['home:acme/app']", "[]"],
  ])("guards the private text of a namesake on the other forge: %s", (entry, refusals) => {
    const tests = [
      `forge: work\nevent: { repo_full_name: acme/app, private: true }\nexpect: { refusals: ${refusals} }`,
    ];
    return project({ variables, entry, tests, rule: "task: { title: T, tracker: home }" }).passes();
  });
});
test.each([
  ["type: repos, org: acme", /any repository of work:acme/],
  ["type: repos, org: acme, tracker: home", /^1$/],
  ["type: issues, repo: acme/app", /read work:acme.app/],
  ["type: tasks", /^1$/],
])("a context source is judged on the forge that it reads: %s", async (source, outcome) => {
  const { play } = project({
    trigger: "{ type: manual }",
    head: `context_sources: [{ name: c, ${source} }]`,
    rule: 'task: { repo: a/b, title: "{{ size(context.c) }}" }',
    entry: "read: ['home:acme/app']",
  });
  const item = (tracker, name) => ({ ...(source.includes("tasks") && { tracker }), repo: name, full_name: name });
  expect(
    await play([item("home", "acme/app"), item("work", source.includes("tasks") ? "acme/app" : "acme/lib")]),
  ).toMatch(outcome);
});

test("a template that gives an unknown tracker fails its rule", async () => {
  const { play } = project({
    trigger: "{ type: manual }",
    rule: `task: { repo: a/b, title: T, tracker: "{{ 'hom' }}" }`,
  });
  expect(await play(null)).toMatch(/tracker must be one of ISSUE_SINK, not .hom/);
});
