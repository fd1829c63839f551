/** Table sources, on a real Postgres and as a role that is no superuser. */
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { gitea } from "../support/gitea.ts";
import { issuesIn } from "../support/gitea-issues.ts";
import { API_TOKEN, createInstance, type Instance, SECRET } from "../support/instance.ts";
import { changeType, PASSWORD, userDatabase } from "../support/user-database.ts";

describe("without a service", () => import("./staged/table-rows.ts"));

describe("in a running service", () => {
  const { api, freshOrg, url, token } = gitea();
  const example = (name: string) => readFileSync(`examples/${name}.md`, "utf8");
  let theirs: Awaited<ReturnType<typeof userDatabase>>;
  let instance: Instance;
  let org: string;

  beforeAll(async () => {
    org = await freshOrg();
    theirs = await userDatabase(`
      CREATE TABLE customers (id bigint PRIMARY KEY, name text, plan text);
      CREATE TABLE counters AS SELECT id, 0 AS value FROM generate_series(0, 39) AS id;
      GRANT SELECT, INSERT, UPDATE ON customers, counters TO APP`);
    const onboarding = (repo: string) =>
      example("enterprise-onboarding").replaceAll("acme/customer-success", `${org}/${repo}`);
    instance = await createInstance({
      env: { GITEA_URL: url, GITEA_TOKEN: token, SOURCE_DATABASE_URL_CRM: theirs.url, WEBHOOK_SECRET_CRM: SECRET },
      files: {
        "event-types/customer.md": example("event-types/crm.customer.changed"),
        "event-types/counted.md": changeType("counted", "table: counters"),
        "activity-definitions/private.md": onboarding("private"),
        "activity-definitions/public.md": onboarding("public"),
      },
    });
    await api("POST", `/orgs/${org}/repos`, { name: "private", private: true });
    await api("POST", `/orgs/${org}/repos`, { name: "public" });
    expect(await instance.json("connect", "postgres", "crm")).toMatchObject({ ok: true });
  });
  afterAll(() => Promise.all([instance.remove(), theirs.close()]));

  test("10,000 changes from 8 writers, some rolled back, give exactly the committed ones while the service is killed twice", async () => {
    const stored = () => instance.db.event.count({ where: { type: "counted" } });
    const committed = Array(40).fill(0);
    let allowed = 0;
    let begun = 0;
    const writers = await Promise.all(Array.from({ length: 8 }, () => theirs.session(theirs.app)));

    /** Each transaction makes five changes. Every seventh is rolled back, and every fifth takes two back to a savepoint. */
    async function write(sql: (typeof writers)[number]) {
      for (let turn = begun; turn * 5 < allowed; turn = begun) {
        begun += 1;
        const ids = [0, 8, 16, 24, 32].map((first, place) => first + ((turn * (place + 1)) % 8));
        const updates = ids.map((id) => `UPDATE counters SET value = value + 1 WHERE id = ${id}`);
        await sql(`BEGIN; ${updates.slice(0, 3).join(";")}; SAVEPOINT part; ${updates.slice(3).join(";")}`);
        if (turn % 5 === 0) await sql("ROLLBACK TO part");
        await sql(turn % 7 === 0 ? "ROLLBACK" : "COMMIT");
        if (turn % 7 !== 0) for (const id of turn % 5 === 0 ? ids.slice(0, 3) : ids) committed[id] += 1;
      }
    }

    for (allowed of [5000, 10_000]) {
      // Each is killed at its first stored events, with a backlog before it and the writers still at work.
      const service = await instance.start(["--roles", "ingest,router", "--sync"]);
      await expect.poll(() => instance.db.sourceReader.count({ where: { owner: { not: "" } } })).toBe(1);
      const before = await stored();
      const writing = Promise.all(writers.map(write));
      await expect.poll(stored, { interval: 10 }).toBeGreaterThan(before + 500);
      await service.stop("SIGKILL");
      await writing;
      // In place of waiting for the lease to run out, which the last start does.
      if (allowed === 5000) await instance.db.sourceReader.deleteMany();
    }
    expect(await stored()).toBeLessThan(committed.reduce((sum, count) => sum + count));
    const service = await instance.start();
    await expect
      .poll(async () => (await theirs.sql("SELECT FROM activity_core.activity_core_crm_outbox")).length)
      .toBe(0);
    await expect.poll(() => instance.db.outboxEvent.count()).toBe(0);

    const values: number[][] = committed.map(() => []);
    const events = await instance.db.event.findMany({ where: { type: "counted" }, orderBy: { seq: "asc" } });
    for (const { attributes } of events as any[]) values[attributes.new.id].push(attributes.new.value);
    expect(values).toEqual(committed.map((count) => Array.from({ length: count }, (_, index) => index + 1)));
    expect(await theirs.sql("SELECT array_agg(value ORDER BY id) AS all FROM counters")).toEqual([{ all: committed }]);
    expect(service.output()).not.toContain(PASSWORD);
  });

  test("the example opens an onboarding issue when the plan becomes enterprise, and not in a public repository", async () => {
    await theirs.sql("INSERT INTO customers VALUES (9007199254740993, 'Globex', 'team')");
    await theirs.sql("UPDATE customers SET plan = 'enterprise'; UPDATE customers SET name = 'Globex Inc'");
    const runs = () =>
      instance.db.activityRun.findMany({ include: { steps: true }, orderBy: { definition_id: "asc" } });
    await expect.poll(runs).toMatchObject([{ status: "completed" }, { status: "failed" }]);
    expect((await runs())[1]?.steps[0]?.error).toContain("the table public.customers, which is private");
    expect(await issuesIn(`${org}/private`)).toMatchObject([
      { title: "Onboard Globex", body: expect.stringContaining("Customer 9007199254740993 ") },
    ]);
    expect(await issuesIn(`${org}/public`)).toEqual([]);
  });

  test("nobody can send such an event, and the metrics show a trigger that is disabled", async () => {
    const body = JSON.stringify({ operation: "insert", old: null, new: { id: 1, name: "Forged", plan: "enterprise" } });
    expect(await instance.send({ source: "crm", headers: {}, body })).toMatchObject({ status: 404 });

    await theirs.sql("ALTER TABLE customers DISABLE TRIGGER USER");
    const headers = { authorization: `Bearer ${API_TOKEN}` };
    const metrics = async () => (await fetch(`${instance.url}/metrics`, { headers })).text();
    const { checks } = JSON.parse((await instance.cli(["doctor", "--json"])).stdout);
    expect(checks.find(({ check }) => check === "table crm")).toMatchObject({
      status: "failed",
      message: expect.stringContaining("disabled"),
    });
    await expect.poll(metrics).toMatch(/^activity_sources_failing 1$/m);
    expect(await metrics()).toMatch(/^activity_source_backlog 0$/m);
  });
});
