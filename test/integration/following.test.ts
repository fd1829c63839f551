/** The examples whose issues follow a state, as they stand, on the real Gitea. */
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, test } from "vitest";
import { DAY } from "../../src/common/duration.ts";
import { showRun } from "../../src/operations/runs.ts";
import { gitea } from "../support/gitea.ts";
import { issuesIn } from "../support/gitea-issues.ts";
import { createInstance, type Instance } from "../support/instance.ts";
import { queue } from "../support/manual.ts";

let instance: Instance;
const orgs: Record<string, string> = {};

beforeAll(async () => {
  const files = {};
  for (const name of ["campaign", "certificates"]) {
    orgs[name] = await gitea().freshOrg();
    files[`activity-definitions/${name}.md`] = readFileSync(`examples/${name}.md`, "utf8").replaceAll(
      "acme",
      orgs[name],
    );
  }
  instance = await createInstance({ files, env: { GITEA_URL: gitea().url, GITEA_TOKEN: gitea().token } });
  await instance.start();
});

afterAll(() => instance.remove());

async function createRepo(org: string, name: string): Promise<string> {
  return (await gitea().api("POST", `/orgs/${org}/repos`, { name, private: name === "ops" })).full_name;
}

/** Gives the file's hash, which the next change needs. */
async function save(repo: string, path: string, text: string, sha?: string): Promise<string> {
  const content = Buffer.from(text).toString("base64");
  return (await gitea().api(sha ? "PUT" : "POST", `/repos/${repo}/contents/${path}`, { content, sha })).content.sha;
}

/** Tests that run at once each have their own `expect`. */
async function run(expect, definition: string) {
  const id = await queue(instance, definition);
  await expect.poll(() => instance.db.activityRun.count({ where: { id, finished_at: null } })).toBe(0);
  return showRun(instance.store, id);
}

const summary = async (repo: string) => (await issuesIn(repo)).map(({ state, title }) => `${state}: ${title}`).sort();

test.concurrent("a campaign opens and closes its issues, and one issue shows the progress", async ({ expect }) => {
  const [ops, app] = [await createRepo(orgs.campaign, "ops"), await createRepo(orgs.campaign, "app")];
  const progress = async () => (await issuesIn(ops)).filter(({ title }) => title.endsWith("to go"));
  expect(await run(expect, "campaign")).toMatchObject({ status: "completed" });
  await expect.poll(progress, { interval: 500 }).toMatchObject([{ title: "SECURITY.md: 2 to go" }]);

  await save(app, "SECURITY.md", "Write to us.");
  expect(await run(expect, "campaign")).toMatchObject({ status: "completed" });
  const [asked] = await issuesIn(app);
  expect(asked.state).toBe("closed");
  await expect
    .poll(progress, { interval: 500 })
    .toMatchObject([
      { title: "SECURITY.md: 1 to go", body: expect.stringContaining(`- [x] ${asked.html_url}`), comments: 0 },
    ]);
});

test.concurrent("a mistyped date fails alone, and a renewed or removed certificate closes its issue", async ({
  expect,
}) => {
  const ops = await createRepo(orgs.certificates, "ops");
  const [soon, sooner, late] = [20, 10, 400].map((days) =>
    new Date(Date.now() + days * DAY).toISOString().slice(0, 10),
  );
  const file = (hosts: object) =>
    Object.entries(hosts)
      .map(([host, expires]) => `- { host: ${host}, expires: ${expires} }`)
      .join("\n");
  const issue = (state: string, host: string, date: string) =>
    `${state}: The certificate of ${host} expires on ${date}`;

  const sha = await save(ops, "certificates.yaml", file({ a: soon, b: "2027-13-01", c: soon, d: soon, e: late }));
  expect(await run(expect, "certificates")).toMatchObject({
    status: "failed",
    error: expect.stringContaining("2027-13-01"),
  });
  expect(await summary(ops)).toEqual(["a", "c", "d"].map((host) => issue("open", host, soon)));

  await save(ops, "certificates.yaml", file({ a: late, b: soon, d: sooner, e: late }), sha);
  expect(await run(expect, "certificates")).toMatchObject({ status: "completed" });
  expect(await summary(ops)).toEqual([
    issue("closed", "a", soon),
    issue("closed", "c", soon),
    issue("open", "b", soon),
    issue("open", "d", sooner),
  ]);
});
