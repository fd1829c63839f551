/** The worker role: Temporal's worker, the dispatcher that feeds it, and its background loops. */

import { ApplicationFailure } from "@temporalio/activity";
import { Client } from "@temporalio/client";
import {
  type ActivityInterceptorsFactory,
  NativeConnection,
  Runtime,
  Worker,
  type WorkerOptions,
} from "@temporalio/worker";
import { messageOf } from "../language/errors.ts";
import type { Logger } from "../log.ts";
import { type Loop, startLoop } from "../loop.ts";
import { packagePath } from "../package-root.ts";
import { startSchedules } from "../routing/schedules/service.ts";
import { probeTrackers } from "../trackers/ledger/outages.ts";
import { closeTwins } from "../trackers/ledger/twins.ts";
import { createRunActivities, createStepActivities } from "./activities.ts";
import { AT_WORK_PER_PLACE, type Dispatcher, startDispatcher } from "./dispatcher.ts";
import { lookForOverdue } from "./overdue.ts";
import { createScheduleActivities } from "./schedule-activities.ts";
import type { RunServices } from "./services.ts";
import { temporalOptions, unreachable } from "./temporal.ts";
import { type Duty, type DutyOptions, startDuties } from "./workers/duties.ts";
import { TASK_QUEUE } from "./workflows/protocol.ts";

export interface RunningWorker {
  client: Client;
  /** Looks for due runs now. */
  nudge(): void;
  /** Rejects if the worker breaks down. */
  running: Promise<void>;
  stop(): Promise<void>;
}

/** Work under way gets this long to end before a worker stops. */
const DRAIN_MS = 20_000;

type Poll = (options: Omit<WorkerOptions, "connection">) => Promise<Duty>;

export async function startWorker(
  services: RunServices,
  address: string,
  { specialist }: Pick<DutyOptions, "specialist">,
): Promise<RunningWorker> {
  const { settings, log } = services;
  const namespace = settings.TEMPORAL_NAMESPACE;
  installRuntime(log);
  const connection = await NativeConnection.connect(temporalOptions(settings, address)).catch((cause: unknown) =>
    unreachable(address, cause),
  );
  // An eager start needs the worker's own connection.
  const client = new Client({ connection, namespace });
  let breakDown: (error: unknown) => void;
  const running = new Promise<void>((_resolve, reject) => {
    breakDown = reject;
  });

  const poll: Poll = async (options) => {
    const worker = await Worker.create({
      connection,
      namespace,
      identity: services.worker.id,
      maxConcurrentActivityTaskExecutions: settings.WORKER_CONCURRENCY,
      interceptors: { activity: [withholdErrors(log)] },
      shutdownGraceTime: DRAIN_MS,
      shutdownForceTime: DRAIN_MS + 5000,
      ...options,
    });
    const ended = worker.run().catch(breakDown);
    return {
      async stop() {
        if (worker.getState() === "RUNNING") worker.shutdown();
        await ended;
      },
    };
  };

  let runs: Loop | undefined;
  const duties = await startDuties(services, {
    specialist,
    takeSteps: (taskQueue) =>
      poll({ taskQueue, activities: createStepActivities(services), maxConcurrentActivityTaskPolls: 2 }),
    async takeRuns() {
      runs = await takeRuns(services, client, poll);
      return runs;
    },
  });

  return {
    client,
    nudge: () => runs?.nudge(),
    running,
    async stop() {
      await duties.stop();
      await connection.close();
    },
  };
}

/** Ordinary runs: their workflows, the built-in actions and the schedules. */
async function takeRuns(services: RunServices, client: Client, poll: Poll): Promise<Loop> {
  const { settings, db, sinks, log } = services;
  let dispatcher: Dispatcher | undefined;
  const worker = await poll({
    taskQueue: TASK_QUEUE,
    workflowBundle: { codePath: packagePath("dist/workflows.js") },
    activities: {
      ...createRunActivities(services, () => dispatcher),
      ...createScheduleActivities(services, () => dispatcher?.nudge()),
    },
    maxConcurrentWorkflowTaskExecutions: AT_WORK_PER_PLACE * settings.WORKER_CONCURRENCY,
    maxConcurrentLocalActivityExecutions: AT_WORK_PER_PLACE * settings.WORKER_CONCURRENCY,
    maxCachedWorkflows: 500,
    stickyQueueScheduleToStartTimeout: "3s",
  });
  const schedules = await startSchedules({ db, temporal: client, taskQueue: TASK_QUEUE }, log).catch(
    async (error: unknown) => {
      await worker.stop();
      throw error;
    },
  );
  dispatcher = startDispatcher(services, client);
  const loops = [
    dispatcher,
    schedules,
    startLoop("Probing trackers", 1000, log, () => probeTrackers(db)),
    startLoop("Looking for overdue tasks", 2000, log, () => lookForOverdue(services)),
    startLoop("Looking for twins", 1000, log, () => closeTwins(services, sinks, log)),
  ];

  return {
    nudge: dispatcher.nudge,
    async stop() {
      await Promise.all(loops.map((loop) => loop.stop()));
      await worker.stop();
    },
  };
}

/** An error may quote private text, so only its class, which decides about a retry, goes into a history. */
function withholdErrors(log: Logger): ActivityInterceptorsFactory {
  return ({ info }) => ({
    inbound: {
      execute: (input, next) =>
        next(input).catch((error: unknown) => {
          log.warn({ run: info.workflowExecution?.workflowId, err: error }, `The activity ${info.activityType} failed`);
          const { type } = ApplicationFailure.fromError(error);
          throw ApplicationFailure.create({ type: type ?? undefined, message: "The worker's log has the cause." });
        }),
    },
  });
}

/** The SDK logs through us, and leaves signals to us. What it calls information is routine. */
function installRuntime(log: Logger): void {
  const levels = { TRACE: "debug", DEBUG: "debug", INFO: "debug", WARN: "warn", ERROR: "error" } as const;
  const write =
    (level: keyof typeof levels) =>
    (message: string, { error, workflowId }: Record<string, unknown> = {}): void => {
      // A failure has been logged with its cause already, and a capability's queue has no workflows.
      const routine = /^(Workflow|Activity) failed$|^No workflows registered/.test(message);
      log[routine ? "debug" : levels[level]](
        { run: workflowId, error: error && messageOf(error) },
        `Temporal: ${message}`,
      );
    };
  Runtime.install({
    shutdownSignals: [],
    logger: {
      log: (level, message, meta) => write(level)(message, meta),
      trace: write("TRACE"),
      debug: write("DEBUG"),
      info: write("INFO"),
      warn: write("WARN"),
      error: write("ERROR"),
    },
    telemetryOptions: { logging: { filter: { core: "ERROR", other: "ERROR" }, forward: {} } },
  });
}
