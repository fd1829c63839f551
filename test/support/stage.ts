/** A synced project on a fresh database. No service runs: the test takes a worker's turns itself, in its own process. */
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { getRun } from "../../src/engine/runs.ts";
import { syncFiles } from "../../src/operations/sync.ts";
import { createCatalogues } from "../../src/store/catalogue.ts";
import { createDatabase, migrate } from "../../src/store/database.ts";
import { createLogger } from "../../src/telemetry/log.ts";
import { createMetrics } from "../../src/telemetry/metrics.ts";
import { configureForges, configureSinks } from "../../src/trackers/configure.ts";
import { WorkerIdentity } from "../../src/worker/capabilities/identity.ts";
import { emitPlacedStep, emitTasks } from "../../src/worker/emit.ts";
import { evaluateRules } from "../../src/worker/evaluate.ts";
import { freshDatabase } from "./servers.ts";

export async function createStage(files: Record<string, string>, env: Record<string, string> = {}) {
  const root = mkdtempSync(join(tmpdir(), "activity-project-"));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  const DATABASE_URL = await freshDatabase();
  const settings = loadSettings({ DATABASE_URL, LOG_LEVEL: "silent", ...env }, root);
  const db = createDatabase(DATABASE_URL);
  const store = { db, catalogues: createCatalogues(db, settings.knownTrackers) };
  await migrate(db, DATABASE_URL);
  expect((await syncFiles(store, settings, { what: "everything" })).problems).toEqual([]);

  const services = {
    ...{ ...store, settings, log: createLogger(settings), metrics: createMetrics(), worker: new WorkerIdentity() },
    timeoutMs: settings.TRACKER_TIMEOUT_SECONDS * 1000,
    sinks: new Map(configureSinks(settings).map((sink) => [sink.name, sink])),
    forges: configureForges(settings),
    generatedSigningSecret: () => "generated-key",
  };
  const unwatched = () => ({ signal: new AbortController().signal, done() {} });

  async function plan(id: string, parts = services) {
    await db.activityRun.updateMany({ where: { id, started_at: null }, data: { started_at: new Date() } });
    await evaluateRules(parts, id);
  }

  /** Plans the run if need be, and does what is due, as its workflow would. Gives its row if it ends, else its wait. */
  async function pass(id: string, changes = {}): Promise<any> {
    const parts = { ...services, ...changes };
    await plan(id, parts);
    let progress = await emitTasks(parts, id);
    if ("jobs" in progress && progress.jobs.length > 0) {
      for (const { stepId } of progress.jobs) await emitPlacedStep(parts, id, stepId, unwatched);
      progress = await emitTasks(parts, id);
    }
    return "result" in progress ? getRun(db, id) : progress;
  }

  return {
    ...{ root, settings, db, store, services, plan, pass },
    stepOf: (run_id: string) => db.ledgerStep.findFirstOrThrow({ where: { run_id }, orderBy: { seq: "asc" } }),
    async remove() {
      await db.$disconnect();
      rmSync(root, { recursive: true, force: true });
    },
  };
}

export const COMPLETED = { status: "completed" };
