/** The worker role: Temporal's worker, the dispatcher that feeds it, and its background loops. */

import { ApplicationFailure } from "@temporalio/activity";
import { Client } from "@temporalio/client";
import {
  type ActivityInterceptorsFactory,
  DefaultLogger,
  NativeConnection,
  Runtime,
  Worker,
  type WorkerOptions,
} from "@temporalio/worker";
import { SECOND } from "../common/duration.ts";
import { messageOf } from "../common/errors.ts";
import { type Loop, startLoop, stopTogether } from "../common/loop.ts";
import { packagePath } from "../common/package-root.ts";
import { withDeadline } from "../routing/schedules/reconcile.ts";
import { startSchedules } from "../routing/schedules/service.ts";
import type { Logger } from "../telemetry/log.ts";
import { probeTrackers } from "../trackers/ledger/breaker.ts";
import { closeDuplicates } from "../trackers/ledger/duplicates.ts";
import { createRunActivities, createScheduleActivities, createStepActivities } from "./activities.ts";
import { type Duty, type DutyOptions, startDuties } from "./capabilities/duties.ts";
import { type Dispatcher, SLOTS_PER_PLACE, startDispatcher } from "./dispatcher.ts";
import { checkOverdue } from "./overdue.ts";
import type { RunServices } from "./services.ts";
import { temporalOptions, unreachable } from "./temporal.ts";
import { TASK_QUEUE } from "./workflows/protocol.ts";

/** A nudge has it look for due runs now. */
export interface RunningWorker extends Loop {
  client: Client;
  /** Rejects if the worker breaks down. */
  running: Promise<void>;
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
      // Each open poll of a frozen worker is handed one step, which then has to time out before another gets it.
      maxConcurrentActivityTaskPolls: 1,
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
    reachTemporal: () => withDeadline(client, () => client.workflowService.getSystemInfo({})),
    takeSteps: (taskQueue) => poll({ taskQueue, activities: createStepActivities(services) }),
    async takeRuns() {
      runs = await takeRuns(services, client, poll);
      return runs;
    },
  });

  return { client, running, nudge: () => runs?.nudge(), stop: () => duties.stop().then(() => connection.close()) };
}

/** Ordinary runs: their workflows, the built-in actions and the schedules. */
async function takeRuns(services: RunServices, client: Client, poll: Poll): Promise<Loop> {
  const { settings, db, sinks, log } = services;
  let dispatcher: Dispatcher | undefined;
  const worker = await poll({
    taskQueue: TASK_QUEUE,
    workflowBundle: { codePath: packagePath("dist/workflows.js") },
    activities: { ...createRunActivities(services, () => dispatcher), ...createScheduleActivities(services) },
    maxConcurrentWorkflowTaskExecutions: SLOTS_PER_PLACE * settings.WORKER_CONCURRENCY,
    maxConcurrentLocalActivityExecutions: SLOTS_PER_PLACE * settings.WORKER_CONCURRENCY,
    maxCachedWorkflows: 500,
    stickyQueueScheduleToStartTimeout: "3s",
  });
  dispatcher = startDispatcher(services, client);
  const tasksOrSubscribers = db.changesTo("task_states", "catalogue_revisions");
  const checkDuplicates = (): Promise<unknown> => closeDuplicates(services, sinks, log);
  const loops = stopTogether(
    dispatcher,
    startSchedules({ db, temporal: client, taskQueue: TASK_QUEUE }, log),
    startLoop("Probing trackers", SECOND, log, () => probeTrackers(db), db.changesTo("tracker_states")),
    startLoop("Checking for overdue tasks", 2 * SECOND, log, () => checkOverdue(services), tasksOrSubscribers),
    startLoop("Checking for duplicates", SECOND, log, checkDuplicates, db.changesTo("tracker_writes")),
  );
  return { nudge: dispatcher.nudge, stop: () => loops.stop().then(worker.stop) };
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
  const logger = new DefaultLogger("TRACE", ({ level, message, meta: { error, workflowId } = {} }) => {
    // A failure has been logged with its cause already, and a capability's queue has no workflows.
    const routine = /^(Workflow|Activity) failed$|^No workflows registered/.test(message);
    const fields = { run: workflowId, error: error && messageOf(error) };
    log[routine ? "debug" : levels[level]](fields, `Temporal: ${message}`);
  });
  Runtime.install({
    shutdownSignals: [],
    logger,
    telemetryOptions: { logging: { filter: { core: "ERROR", other: "ERROR" }, forward: {} } },
  });
}
