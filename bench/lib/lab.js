import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Connection } from "@temporalio/client";
import pg from "pg";
import { until } from "./measure.js";
import { importSource } from "./product.js";

const { acquireServers, loadSettings, connectNats } = await importSource(
  "local-servers/index",
  "config/settings",
  "ingest/bus/connection",
);

/** The scratch folder, servers and processes of one row. Servers start on first use, through the product's own code. */
export class Lab {
  #root = mkdtempSync(join(tmpdir(), "activity-bench-"));
  #cleanups = [() => rmSync(this.#root, { recursive: true, force: true })];
  #count = 0;
  #report;
  #postgres;
  #temporal;
  #closing;

  constructor(report) {
    this.#report = report;
  }

  defer(cleanup) {
    this.#cleanups.push(cleanup);
  }

  /** Takes everything down, newest first. */
  close() {
    this.#closing ??= (async () => {
      while (this.#cleanups.length > 0) await Promise.resolve().then(this.#cleanups.pop()).catch(console.error);
    })();
    return this.#closing;
  }

  /** A new folder with these files, by relative path. */
  folder(files = {}) {
    const folder = mkdtempSync(join(this.#root, "folder-"));
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), text);
    }
    return folder;
  }

  /** A new database on the row's one Postgres server. `count` runs a query that gives one number. */
  async database() {
    this.#postgres ??= await this.#connect((await this.#startServer("postgres")).databaseUrl);
    const name = `bench_${this.#count++}`;
    await this.#postgres.query(`CREATE DATABASE ${name}`);
    const [{ server_version }] = await this.#postgres.query("SHOW server_version");
    this.#report.fact(`Postgres ${server_version}`);
    return this.#connect(new URL(`/${name}`, this.#postgres.url).href);
  }

  /** A new NATS server, since the product's stream has a fixed name. */
  async nats() {
    const { natsUrl: url } = await this.#startServer("nats");
    const connection = await connectNats({ NATS_URL: url });
    this.defer(() => connection.close());
    this.#report.fact(`NATS ${connection.info.version}`);
    return { url, connection };
  }

  /** A new namespace on the row's one Temporal server. */
  async temporal() {
    this.#temporal ??= await this.#startTemporal();
    const namespace = `bench-${this.#count++}`;
    const service = this.#temporal.connection.workflowService;
    await service.registerNamespace({ namespace, workflowExecutionRetentionPeriod: { seconds: 86_400 } });
    await until("the namespace", () => service.countWorkflowExecutions({ namespace }).catch(() => false), 200);
    return { ...this.#temporal, namespace };
  }

  /** Starts Node with `env` and nothing else of the shell's, and waits until `ready(output)`. */
  async launch(args, { cwd = this.#root, env, ready }) {
    const child = spawn(process.execPath, args, { cwd, env: environment(cwd, env) });
    const ended = once(child, "close");
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk) => {
        output = (output + chunk).slice(-4000);
      });
    }
    async function stop() {
      child.kill();
      const patience = setTimeout(() => child.kill("SIGKILL"), 30_000);
      await ended.finally(() => clearTimeout(patience));
    }
    function requireAlive() {
      if (child.exitCode !== null || child.signalCode) throw new Error(`${args.join(" ")} ended:\n${output}`);
    }
    this.defer(stop);
    await until(`the start of ${args.join(" ")}`, () => requireAlive() ?? ready(output));
    return { pid: child.pid, stop, requireAlive, peakMemory: () => memoryOf(child.pid, "VmHWM") };
  }

  /** `report` gets what the product says while it starts the server. */
  async #startServer(name, report = console.log) {
    const { ACTIVITY_CACHE_DIR, XDG_CACHE_HOME, TEMPORAL_DOWNLOAD_URL } = process.env;
    const settings = loadSettings({ ACTIVITY_CACHE_DIR, XDG_CACHE_HOME, TEMPORAL_DOWNLOAD_URL }, this.folder());
    const server = await acquireServers(settings, [name], report);
    this.defer(server.release);
    return server;
  }

  async #startTemporal() {
    let how = "native";
    const { temporalAddress: address } = await this.#startServer("temporal", (line) => {
      if (line.includes("emulated")) how = "EMULATED (x86-64 under QEMU)";
      else console.log(line);
    });
    const connection = await Connection.connect({ address, connectTimeout: "60s" });
    this.defer(() => connection.close());
    const { serverVersion } = await connection.workflowService.getSystemInfo({});
    this.#report.fact(`Temporal ${serverVersion}, development server on SQLite, ${how}`);
    return { address, connection };
  }

  async #connect(url) {
    const client = new pg.Client(url);
    await client.connect();
    this.defer(() => client.end());
    const query = async (sql, values) => (await client.query(sql, values)).rows;
    return { url, query, count: async (sql) => Number(Object.values((await query(sql))[0])[0]) };
  }
}

/** No token, proxy or address of the developer's shell reaches what is measured. */
export function environment(home, variables) {
  return { PATH: process.env.PATH, HOME: home, NODE_ENV: "production", ...variables };
}

/** In MiB, what a process has resident (`VmRSS`) or the most that it has had (`VmHWM`). Only Linux tells. */
export function memoryOf(pid, field) {
  if (process.platform !== "linux") return undefined;
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
}

/** The processor time that a process has used, on Linux. Zero for one that has ended. */
export function cpuMs(pid) {
  try {
    const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ").slice(11);
    return (Number(user) + Number(system)) * 10;
  } catch {
    return 0;
  }
}
