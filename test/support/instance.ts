/** The built product in a project folder of its own, on a fresh database, NATS server and Temporal namespace. */
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import getPort from "get-port";
import { expect } from "vitest";
import { packagePath } from "../../src/common/package-root.ts";
import { waitingFor } from "../../src/engine/waits.ts";
import { signDelivery } from "../../src/ingest/signatures.ts";
import { createCatalogues } from "../../src/store/catalogue.ts";
import { createDatabase } from "../../src/store/database.ts";
import { COMMAND_FLAGS, SERVICE_FLAGS } from "./node-flags.ts";
import { freshDatabase, freshNamespace, retireNamespace, startNats, temporalAddress } from "./servers.ts";

const BIN = packagePath("bin/activity-core.js");
export const SECRET = "example-secret";
export const API_TOKEN = "example-api-token";

type Variables = Record<string, string | undefined>;
export type Instance = Awaited<ReturnType<typeof createInstance>>;

/** Nothing runs until `start`. Call `remove` in `afterAll`. With TEST_LOGS set, the service's output is shown. */
export async function createInstance({ files = {} as Record<string, string>, env = {} as Variables, bin = BIN } = {}) {
  const root = mkdtempSync(join(tmpdir(), "activity-project-"));
  const [databaseUrl, namespace, nats, port] = await Promise.all([
    freshDatabase(),
    freshNamespace(),
    startNats(),
    getPort(),
  ]);
  const url = `http://127.0.0.1:${port}`;
  const variables: Variables = {
    PATH: process.env.PATH,
    HOME: root,
    // So that each test of a limit also fails when the product takes too much memory on the way.
    NODE_OPTIONS: "--max-old-space-size=384",
    PORT: String(port),
    DATABASE_URL: databaseUrl,
    NATS_URL: nats.url,
    TEMPORAL_ADDRESS: temporalAddress(),
    TEMPORAL_NAMESPACE: namespace,
    WEBHOOK_SECRET_GITEA: SECRET,
    WEBHOOK_SECRET_GITHUB: SECRET,
    ACTIVITY_API_TOKEN: API_TOKEN,
    ...env,
  };
  const db = createDatabase(variables.DATABASE_URL as string);
  const children = new Set<ChildProcess>();

  /** Writes files into the project. Null deletes one. */
  function write(changes: Record<string, string | null>) {
    for (const [name, text] of Object.entries(changes)) {
      const path = join(root, name);
      mkdirSync(dirname(path), { recursive: true });
      if (text === null) rmSync(path, { recursive: true });
      else writeFileSync(path, text);
    }
  }
  write(files);

  /** Runs `activity-core start` and waits until it is ready. */
  async function start(args: string[] = [], more: Variables = {}) {
    const options = { cwd: root, env: { ...variables, ...more } };
    const child = spawn(process.execPath, [...SERVICE_FLAGS, bin, "start", ...args], options);
    children.add(child);
    const exited = once(child, "exit").finally(() => children.delete(child));
    let output = "";
    await new Promise<void>((resolve, reject) => {
      for (const stream of [child.stdout, child.stderr]) {
        stream.on("data", (chunk) => {
          output += chunk;
          if (process.env.TEST_LOGS) process.stderr.write(chunk);
          if (String(chunk).includes("activity-core is ready")) resolve();
        });
      }
      void exited.then(() => reject(new Error(`start ended:\n${output}`)));
    });
    return {
      pid: child.pid as number,
      output: () => output,
      /** Gives the exit status. */
      async stop(signal: NodeJS.Signals = "SIGTERM") {
        child.kill(signal);
        return (await exited)[0];
      },
    };
  }

  function cli(args: string[], more: Variables = {}) {
    const options = { cwd: root, env: { ...variables, ...more }, maxBuffer: 1 << 28 };
    return new Promise<{ code: number; stdout: string; stderr: string }>((resolve) => {
      execFile(process.execPath, [...COMMAND_FLAGS, bin, ...args], options, (error, stdout, stderr) =>
        resolve({ code: error ? Number(error.code) : 0, stdout, stderr }),
      );
    });
  }

  /** What a command prints under `--json`. It must succeed. */
  async function json(...args: string[]): Promise<any> {
    const { code, stdout, stderr } = await cli([...args, "--json"]);
    expect(code, stdout + stderr).toBe(0);
    return JSON.parse(stdout);
  }

  /** Signs and posts a delivery: `{headers, body}`. */
  async function send(delivery: Parameters<typeof signDelivery>[0]): Promise<{ status: number; body: any }> {
    const { path, headers, body } = signDelivery(delivery, variables as Record<string, string>);
    const response = await fetch(url + path, { method: "POST", headers, body });
    return { status: response.status, body: await response.json() };
  }

  /** Waits until this event is stored, and gives the runs that it belongs to. */
  async function runsOf(eventId: string) {
    await expect.poll(() => db.event.count({ where: { id: eventId } })).toBeGreaterThan(0);
    const { seq } = await db.event.findFirstOrThrow({ where: { id: eventId } });
    const runs = await db.activityRun.findMany({
      where: { event_seqs: { has: seq } },
      include: { steps: { orderBy: { seq: "asc" } } },
      orderBy: { definition_id: "asc" },
    });
    return runs.map((run) => ({ ...run, waiting_for: waitingFor(run) }));
  }

  /** The same, once they have all ended. */
  async function finishedRunsOf(eventId: string) {
    await expect.poll(async () => (await runsOf(eventId)).filter((run) => !run.finished_at)).toEqual([]);
    return runsOf(eventId);
  }

  /** Sends a delivery that must be accepted, and gives its runs once they have ended. */
  async function deliver(delivery: Parameters<typeof signDelivery>[0]) {
    const reply = await send(delivery);
    expect(reply.status, JSON.stringify(reply.body)).toBe(202);
    return finishedRunsOf(reply.body.event_id);
  }

  async function remove() {
    await Promise.all([...children].map((child) => child.kill("SIGKILL") && once(child, "exit")));
    await db.$disconnect();
    await Promise.all([nats.remove(), retireNamespace(namespace)]);
    rmSync(root, { recursive: true, force: true });
  }

  const store = { db, catalogues: createCatalogues(db) };
  return {
    ...{ root, url, variables, namespace, nats, db, store },
    ...{ write, start, cli, json, send, runsOf, finishedRunsOf, deliver, remove },
  };
}
