import { JetStreamApiError, jetstreamManager, type PubAck } from "@nats-io/jetstream";
import type { ObjectStore } from "@nats-io/obj";
import { type MsgHdrs, RequestError, TimeoutError } from "@nats-io/transport-node";
import pRetry from "p-retry";
import { shared } from "../../common/deadline.ts";
import { messageOf, NotReady, ServerUnavailable } from "../../common/errors.ts";
import { writeJson } from "../../common/json.ts";
import type { EventEnvelope } from "../../language/event.ts";
import type { Logger } from "../../telemetry/log.ts";
import { type BusSettings, connectNats, requireJetStream } from "./connection.ts";
import { BatchConsumer, type BatchHandler } from "./consumer.ts";
import { openObjects, putObject } from "./large-envelopes.ts";
import { provision, STREAM, SUBJECT } from "./stream.ts";

/** NATS's default limit. A server that allows more would only make the routers' queues larger. */
const MAX_MESSAGE_BYTES = 1024 * 1024;
const REPAIR_EVERY_MS = 2000;
const CHECK_MS = 1200;
/** Gitea gives up on a delivery after five seconds, and should see our answer first. */
const ACK_TIMEOUT_MS = 3000;

/** The JetStream stream between those who accept events and the routers. */
export interface Bus {
  /** Resolves once the envelope is stored. Rejects within seconds when it may not be. */
  publish(envelope: EventEnvelope): Promise<void>;
  /** Starts handing over batches, one at a time, until `stop` or `close`. */
  consume(handler: BatchHandler): { stop(): Promise<void> };
  /** Whether NATS is connected and has the stream. */
  ready(): boolean;
  /** How many events no router has finished with. */
  backlog(): Promise<number>;
  /** When the oldest of those was stored. */
  oldestUnrouted(): Promise<Date | null>;
  /** Rejects unless NATS and its JetStream answer. */
  check(): Promise<void>;
  close(): Promise<void>;
}

export async function connectBus(settings: BusSettings, log: Logger): Promise<Bus> {
  const connection = await connectNats(settings);
  const manager = await jetstreamManager(connection, { checkAPI: false });
  const client = manager.jetstream();
  const replicas = settings.NATS_REPLICAS ?? 1;
  const prepare = (): Promise<ObjectStore> => provision(manager, replicas).then(() => openObjects(manager, replicas));
  // In a cluster, a stream that another process is making right now does not answer yet.
  const objects = await pRetry(prepare, { retries: 3, minTimeout: 250 }).catch(async (cause: unknown) => {
    await connection.close();
    const cure = "JetStream must be on (nats-server -js), with room on its disk and at least NATS_REPLICAS servers.";
    throw new ServerUnavailable(`Cannot set up the NATS stream ${STREAM}: ${messageOf(cause)}. ${cure}`, cause);
  });

  let connected = true;
  let provisioned = true;

  /** A server may come back without its data. */
  const repair = shared(async (): Promise<void> => {
    if (!connected) return;
    try {
      await prepare();
      provisioned = true;
    } catch (error) {
      provisioned = false;
      log.warn(`Cannot set up the NATS stream ${STREAM}, trying again: ${messageOf(error)}`);
      setTimeout(repair, REPAIR_EVERY_MS).unref();
    }
  });

  /** The client lets a request wait out its time-out even when the connection is lost. These reject it at once. */
  const awaitingAck = new Set<(error: Error) => void>();

  async function send(data: Uint8Array, headers?: MsgHdrs): Promise<void> {
    const ack = await new Promise<PubAck>((resolve, reject) => {
      awaitingAck.add(reject);
      const publishing = client.publish(SUBJECT, data, { headers, timeout: ACK_TIMEOUT_MS });
      void publishing.then(resolve, reject).finally(() => awaitingAck.delete(reject));
    }).catch((cause: unknown) => {
      if (cause instanceof JetStreamApiError) throw refusalFor(cause.message);
      if (cause instanceof TimeoutError) throw new Error("NATS did not acknowledge the event in time");
      const request: unknown = Object(cause).cause;
      if (!(request instanceof RequestError && request.isNoResponders())) throw cause;
      void repair();
      throw new Error(`the NATS stream ${STREAM} does not answer`);
    });
    // Anyone who subscribes to the subject can reply.
    if (ack.stream !== STREAM) throw new Error(`the NATS stream ${STREAM} did not acknowledge the event`);
  }

  const consumers: BatchConsumer[] = [];

  async function watchConnection(): Promise<void> {
    for await (const { type } of connection.status()) {
      if (type === "disconnect") {
        connected = false;
        for (const reject of awaitingAck) reject(new Error("the connection to NATS was lost"));
        log.warn("Lost the connection to NATS, reconnecting");
      } else if (type === "reconnect") {
        connected = true;
        log.info("Connected to NATS again");
        void repair();
      }
    }
    connected = false;
  }
  void watchConnection();

  return {
    async publish(envelope: EventEnvelope): Promise<void> {
      if (!connected) throw new Error("NATS is not connected");
      const data = Buffer.from(writeJson(envelope));
      if (data.length <= Math.min(connection.info?.max_payload ?? 0, MAX_MESSAGE_BYTES)) return send(data);
      const { id, type, publisher } = envelope;
      return send(Buffer.from(JSON.stringify({ id, type, publisher })), await putObject(objects, data));
    },
    consume(handler: BatchHandler): BatchConsumer {
      const consumer = new BatchConsumer({ manager, objects, repair, log }, handler);
      consumers.push(consumer);
      return consumer;
    },
    ready: () => connected && provisioned,
    backlog: async () => (await manager.streams.info(STREAM)).state.messages,
    async oldestUnrouted(): Promise<Date | null> {
      const { messages, first_ts } = (await manager.streams.info(STREAM)).state;
      return messages > 0 ? new Date(first_ts) : null;
    },
    check: () => requireJetStream(connection, () => manager.streams.info(STREAM), CHECK_MS).then(() => {}),
    async close(): Promise<void> {
      await Promise.all(consumers.splice(0).map((consumer) => consumer.stop()));
      // Acknowledgements that do not get out only cause a redelivery.
      if (connected) await connection.flush().catch(() => {});
      connected = false;
      await connection.close();
    },
  };
}

/** NATS puts the path of its file before the cause of a failed write. Senders see this message, so the path is cut. */
function refusalFor(description: string): NotReady {
  const full = /no space left|insufficient (storage )?resources/i.test(description);
  return new NotReady(full ? "the disk of NATS is full" : `NATS refuses events: ${description.split(": ").at(-1)}`);
}
