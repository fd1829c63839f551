/** Follows the tutorial, the recipes and the page on running it, as a new user would, with a real Gitea. */
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { packagePath } from "../../src/common/package-root.ts";
import { command } from "../support/command.ts";
import { folderWith } from "../support/definitions.ts";
import { gitea } from "../support/gitea.ts";
import { issuesIn } from "../support/gitea-issues.ts";
import { createInstance } from "../support/instance.ts";
import { expectOnlyTheProduct, folder, repository, shell } from "../support/package.ts";
import { blocksOf } from "../support/pages.ts";
import { createReader } from "../support/reader.ts";

const { url, token, api, freshOrg } = gitea();
const org = await freshOrg();
const repo = `${org}/app`;
const generated = { WEBHOOK_SECRET_GITEA: undefined, WEBHOOK_SECRET_GITHUB: undefined, ACTIVITY_API_TOKEN: undefined };
const instance = await createInstance({ env: { ...generated, TRACKER_TIMEOUT_SECONDS: "120" } });

const [install, ...tutorial] = blocksOf("docs/tutorial.md");
const prefix = join(folder, "global");
const bin = join(prefix, "bin");
const names = {
  // An emulated Gitea on a busy machine can take longer than the usual 20 seconds.
  "connect gitea acme": "connect gitea acme --wait 120",
  "https://git.example.com": url,
  "http://127.0.0.1:8080": instance.url,
  "https://activity.example.com": instance.url,
  "your-token": token,
  acme: org,
};
const reader = createReader({ cwd: instance.root, variables: instance.variables, bin, names });
afterAll(() => reader.leave().then(instance.remove));

test("installs the package, without the build tools", async () => {
  symlinkSync(packagePath("node_modules"), join(repository, "node_modules"));
  // Or make would install the dependencies afresh, into the checkout's folder.
  utimesSync(join(repository, "package-lock.json"), 1, 1);
  expect(install.kind).toBe("sh");
  await shell(repository, install.text, { npm_config_prefix: prefix });
  const installed = join(prefix, "lib/node_modules/activity-core");
  expectOnlyTheProduct(join(installed, "node_modules"), installed);
  // The sample that the README and `start` suggest.
  const { stdout } = await shell(installed, `"${bin}/activity-core" simulate samples/repo-created.json`, {});
  expect(stdout).toContain("title: Onboard ");
}, 480_000);

/** Waits until the repository has these issues, and the service has heard of each and finished its runs. */
async function expectIssues(...titles: string[]) {
  const { db } = instance;
  await expect.poll(() => db.event.count({ where: { type: "gitea.issue.opened" } })).toBe(titles.length);
  await expect.poll(() => db.activityRun.count({ where: { finished_at: null } })).toBe(0);
  expect((await issuesIn(repo)).map(({ title }) => title)).toEqual(titles);
}

const ISSUES = [
  `Onboard ${repo}`,
  "Urgent: nobody can log in",
  "Review how we handled #2",
  "Checkout is down, fix ASAP",
  "Review how we handled #4",
];

const BY_HAND = {
  async "In Gitea, create the repository `app` in `acme`."() {
    expect(await instance.db.event.count(), "The delivery that `connect` asks for is no event.").toBe(0);
    await api("POST", `/orgs/${org}/repos`, { name: "app" });
    await expectIssues(...ISSUES.slice(0, 1));
  },
  async [`In \`acme/app\`, open an issue with the title "${ISSUES[1]}".`]() {
    await api("POST", `/repos/${repo}/issues`, { title: ISSUES[1] });
    await expectIssues(...ISSUES.slice(0, 3));
  },
  async [`In \`acme/app\`, open an issue with the title "${ISSUES[3]}".`]() {
    await api("POST", `/repos/${repo}/issues`, { title: ISSUES[3] });
    await expectIssues(...ISSUES.slice(0, 4));
  },
  "In `acme/app`, there are now two review issues.": () => expectIssues(...ISSUES),
};

test("follows the tutorial", async () => {
  // With `-t follows`, nothing is installed, and the checkout's own build stands in.
  if (!existsSync(prefix)) {
    mkdirSync(bin, { recursive: true });
    symlinkSync(packagePath("bin/activity-core.js"), join(bin, "activity-core"));
  }
  for (const block of tutorial) await (BY_HAND[block.text] ?? reader.follow)(block);
}, 480_000);

test("follows the recipes that have commands", async () => {
  // `test/unit/recipes.test.ts` runs every definition of the page.
  const blocks = blocksOf("docs/recipes.md");
  const headings = blocks.filter(({ kind }) => kind === "console").map(({ heading }) => heading);
  for (const block of blocks) if (headings.includes(block.heading)) await reader.follow(block);
  expect((await issuesIn(repo)).map(({ title }) => title)).toEqual([...ISSUES, "Release 2.4.0"]);
});

test("follows the page on running it, all but the steps for systemd", async () => {
  const blocks = blocksOf("docs/running.md").filter(({ heading }) => heading !== "Keep it up");
  const inCi = blocks.pop();
  let printed = "";
  for (const block of blocks) printed = await reader.follow(block);

  // The job has the token that was just made and a changed copy of the definitions, and no settings.
  const checkout = folderWith({});
  cpSync(join(reader.cwd(), "activity-definitions"), join(checkout, "activity-definitions"), { recursive: true });
  const changed = join(checkout, "activity-definitions/urgent.md");
  writeFileSync(changed, readFileSync(changed, "utf8").replace("urgent|asap", "urgent"));
  const variables = { ACTIVITY_API_TOKEN: printed.split("\n")[0] };
  await createReader({ cwd: checkout, variables, bin, names }).follow(inCi);
  expect(readFileSync(join(checkout, "comment.md"), "utf8")).toMatch(/Review how we handled .*4/);
});

test("connect refuses what it cannot connect", async () => {
  const connect = (...args: string[]) => command(reader.cwd(), instance.variables, "connect", "gitea", ...args);
  const failed = expect.stringMatching(/^failed .*no-such-owner/);
  expect(await connect("no-such-owner")).toMatchObject({ code: 1, stdout: failed });
  expect((await connect(`${url}/${org}`)).code).toBe(2);
  expect((await connect(org, "--wait", "soon")).code).toBe(2);
});
