/** The servers and the service itself, as the health checks see them. These only read. */
import { setTimeout as sleep } from "node:timers/promises";
import { JetStreamApiCodes, JetStreamApiError, jetstreamManager } from "@nats-io/jetstream";
import * as z from "zod";
import { SECOND } from "../../common/duration.ts";
import { NotReady } from "../../common/errors.ts";
import { advice, type Finding, failed, ok, warning } from "../../common/finding.ts";
import { localUrl, type Settings } from "../../config/settings.ts";
import { connectNats, requireJetStream } from "../../ingest/bus/connection.ts";
import { CONSUMER, STREAM } from "../../ingest/bus/stream.ts";
import { FULL_BYTES } from "../../local-servers/disk.ts";
import { roomForServers } from "../../local-servers/index.ts";
import { canSyncEachEvent } from "../../local-servers/nats.ts";
import { type Database, pendingMigrations } from "../../store/database.ts";
import { requireWritable } from "../../store/writable.ts";
import { withTemporal } from "../../worker/temporal.ts";
import { TASK_QUEUE } from "../../worker/workflows/protocol.ts";
import { get } from "./attempt.ts";

const START = "Run `activity-core start`";

/** For a server that gives an error, or no answer. */
export const CURES = {
  postgres: "It cannot be used. Check DATABASE_URL.",
  nats: "It cannot be used. Check NATS_URL, and that JetStream is on.",
  temporal: "It cannot be used. Check TEMPORAL_ADDRESS.",
};

const MIB = 1024 * 1024;
const LITTLE_ROOM_BYTES = 500 * MIB;
const JETSTREAM_MS = 10_000;

/** Nothing when no server is managed. */
export function checkDisk(settings: Settings): Finding[] {
  const room = roomForServers(settings, ["postgres", "nats", "temporal"]);
  if (room === Number.POSITIVE_INFINITY) return [];
  const [disk, free] = [`The disk of ${settings.ACTIVITY_DATA_DIR}`, `${Math.floor(room / MIB)} MiB are free`];
  if (room < FULL_BYTES) return [failed(`${disk} is full: ${free}. Make room, and the service goes on by itself.`)];
  return [room < LITTLE_ROOM_BYTES ? warning(`${disk} is nearly full: ${free}. Make room.`) : ok(`${free}.`)];
}

function failureOf(error: unknown): Finding[] {
  if (error instanceof NotReady) return [failed(`It cannot store events: ${error.message}.`)];
  throw error;
}

export async function checkPostgres(db: Database): Promise<Finding[]> {
  const pending = await pendingMigrations(db);
  const refusal = await requireWritable(db).catch(failureOf);
  if (refusal) return refusal;
  if (pending.length > 0) {
    return [
      failed(`It answers, but lacks ${pending.length} of this release's migrations. ${START}, which applies them.`),
    ];
  }
  const unsafe = await db.$queryRaw<{ name: string }[]>`
    SELECT name FROM pg_settings WHERE name IN ('fsync', 'full_page_writes') AND setting = 'off'`;
  return [
    ok("It answers, and its tables are this release's."),
    ...unsafe.map(({ name }) => advice(`Its ${name} is off, so a power cut can lose or corrupt data. Turn it on.`)),
  ];
}

export async function checkNats(settings: Settings, url: string): Promise<Finding[]> {
  const connection = await connectNats({ ...settings, NATS_URL: url });
  try {
    const manager = await jetstreamManager(connection, { checkAPI: false });
    const { state, config } = await requireJetStream(connection, () => manager.streams.info(STREAM), JETSTREAM_MS);
    async function isRead(): Promise<boolean> {
      const { num_waiting, num_ack_pending } = await manager.consumers.info(STREAM, CONSUMER);
      return num_waiting + num_ack_pending > 0;
    }
    const reaches = (used: number, limit: number): boolean => limit > 0 && used > 0.9 * limit;
    const findings = [
      // A router may be between two requests.
      (await isRead()) || (await sleep(500).then(isRead))
        ? ok(`A router reads the stream ${STREAM}. Events in it: ${state.messages}.`)
        : failed(
            `No router reads the stream ${STREAM}. Events in it: ${state.messages}. ${START}, with the router role.`,
          ),
    ];
    if (reaches(state.bytes, config.max_bytes) || reaches(state.messages, config.max_msgs)) {
      findings.push(warning(`The stream ${STREAM} is nearly full. Add routers, or raise its limits.`));
    }
    const version = connection.info?.version ?? "";
    if (settings.variables.NATS_URL && !canSyncEachEvent(version)) {
      const risk = "so a power cut can lose those that no router has stored yet";
      findings.push(advice(`NATS ${version} cannot sync each event to disk, ${risk}. Use 2.10 or later.`));
    }
    return findings;
  } catch (error) {
    const missing: number[] = [JetStreamApiCodes.StreamNotFound, JetStreamApiCodes.ConsumerNotFound];
    if (!(error instanceof JetStreamApiError && missing.includes(error.code))) return failureOf(error);
    return [failed(`It answers, but has no stream ${STREAM} yet. ${START}, which makes it.`)];
  } finally {
    await connection.close();
  }
}

/** A worker asks Temporal for work at least once a minute. */
const POLL_GAP_SECONDS = 90;
const WORKFLOW_QUEUE = 1;
const GRPC_NOT_FOUND = 5;

export function checkTemporal(settings: Settings, address: string): Promise<Finding[]> {
  const namespace = settings.TEMPORAL_NAMESPACE;
  return withTemporal(settings, address, async ({ workflowService }) => {
    try {
      const { pollers } = await workflowService.describeTaskQueue({
        namespace,
        taskQueue: { name: TASK_QUEUE },
        taskQueueType: WORKFLOW_QUEUE,
      });
      const recently = Date.now() / SECOND - POLL_GAP_SECONDS;
      const workers = pollers.filter(({ lastAccessTime }) => Number(lastAccessTime?.seconds) > recently);
      if (workers.length > 0) return [ok(`Workers that poll in the namespace ${namespace}: ${workers.length}.`)];
      return [
        failed(`No worker polls in the namespace ${namespace}, so nothing runs. ${START}, with the worker role.`),
      ];
    } catch (error) {
      if (!(error instanceof Error && "code" in error && error.code === GRPC_NOT_FOUND)) throw error;
      return [failed(`It has no namespace ${namespace}. Create it, or correct TEMPORAL_NAMESPACE.`)];
    }
  });
}

const readiness = z.object({ status: z.enum(["ready", "unready"]), problems: z.array(z.string()) });

/** On this machine, or else wherever PUBLIC_URL leads. */
export async function checkService(settings: Settings): Promise<Finding[]> {
  const urls = [...new Set([localUrl(settings), settings.PUBLIC_URL])];
  let stranger: string | undefined;
  for (const url of urls) {
    const response = await get(`${url}/readyz`).catch(() => null);
    const reply = readiness.safeParse(await response?.json().catch(() => null)).data;
    if (reply?.status === "ready") return [ok(`It is ready at ${url}.`)];
    if (reply) return [failed(`It runs at ${url}, but ${reply.problems.join(", and ")}. See its log.`)];
    if (response) stranger = url;
  }
  return [
    failed(
      stranger
        ? `Something else answers at ${stranger}. Check HOST, PORT and PUBLIC_URL.`
        : `Nothing answers at ${urls.join(" or ")}. ${START}.`,
    ),
  ];
}
