import { jetstreamManager } from "@nats-io/jetstream";
import type { ObjectStore } from "@nats-io/obj";
import pRetry from "p-retry";
import { messageOf, ServerAway } from "../../language/errors.ts";
import type { EventEnvelope } from "../../language/event.ts";
import { writeJson } from "../../language/json.ts";
import type { Logger } from "../../log.ts";
import { type BusSettings, connectNats, requireJetStream } from "./connection.ts";
import { BatchConsumer, type BatchHandler } from "./consumer.ts";
import { openObjects, putObject } from "./large-envelopes.ts";
import { createPublisher } from "./publisher.ts";
import { provision, STREAM } from "./stream.ts";

/** NATS's default limit. A server that allows more would only make the routers' queues larger. */
const MAX_MESSAGE_BYTES = 1024 * 1024;
const REPAIR_EVERY_MS = 2000;
const BELL = "activity.outbox";
const CHECK_MS = 1200;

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
  /** Rejects unless NATS and its JetStream answer. */
  check(): Promise<void>;
  /** Tells the routers that the outbox has events, if they are connected just now. */
  ring(): void;
  onRing(listener: () => void): void;
  close(): Promise<void>;
}

export async function connectBus(settings: BusSettings, log: Logger): Promise<Bus> {
  const connection = await connectNats(settings);
  const manager = await jetstreamManager(connection, { checkAPI: false });
  const replicas = settings.NATS_REPLICAS ?? 1;
  const prepare = (): Promise<ObjectStore> => provision(manager, replicas).then(() => openObjects(manager, replicas));
  // In a cluster, a stream that another process is making right now does not answer yet.
  const objects = await pRetry(prepare, { retries: 3, minTimeout: 250 }).catch(async (cause: unknown) => {
    await connection.close();
    const cure = "JetStream must be on (nats-server -js), with room on its disk and at least NATS_REPLICAS servers.";
    throw new ServerAway(`Cannot set up the NATS stream ${STREAM}: ${messageOf(cause)}. ${cure}`, cause);
  });

  let connected = true;
  let provisioned = true;
  let repairing: Promise<void> | undefined;

  /** A server may come back without its data. */
  function repair(): Promise<void> {
    if (!connected) return Promise.resolve();
    repairing ??= prepare()
      .then(() => {
        provisioned = true;
      })
      .catch((error: unknown) => {
        provisioned = false;
        log.warn(`Cannot set up the NATS stream ${STREAM}, trying again: ${messageOf(error)}`);
        setTimeout(repair, REPAIR_EVERY_MS).unref();
      })
      .finally(() => {
        repairing = undefined;
      });
    return repairing;
  }

  const publisher = createPublisher(connection, repair);
  const consumers: BatchConsumer[] = [];

  async function watchConnection(): Promise<void> {
    for await (const { type } of connection.status()) {
      if (type === "disconnect") {
        connected = false;
        publisher.abandon("the connection to NATS was lost");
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
    publish(envelope: EventEnvelope): Promise<void> {
      if (!connected) return Promise.reject(new Error("NATS is not connected"));
      const data = Buffer.from(writeJson(envelope));
      if (data.length <= Math.min(connection.info?.max_payload ?? 0, MAX_MESSAGE_BYTES)) return publisher.send(data);
      const { id, type, publisher: sender } = envelope;
      const summary = Buffer.from(JSON.stringify({ id, type, publisher: sender }));
      return putObject(objects, data).then((pointer) => publisher.send(summary, pointer));
    },
    consume(handler: BatchHandler): BatchConsumer {
      const consumer = new BatchConsumer({ manager, objects, repair, log }, handler);
      consumers.push(consumer);
      return consumer;
    },
    ready: () => connected && provisioned,
    backlog: async () => (await manager.streams.info(STREAM)).state.messages,
    check: () => requireJetStream(connection, () => manager.streams.info(STREAM), CHECK_MS).then(() => {}),
    ring(): void {
      if (connected) connection.publish(BELL);
    },
    onRing: (listener) => void connection.subscribe(BELL, { callback: listener }),
    async close(): Promise<void> {
      await Promise.all(consumers.splice(0).map((consumer) => consumer.stop()));
      // Acknowledgements that do not get out only cause a redelivery.
      if (connected) await connection.flush().catch(() => {});
      connected = false;
      publisher.close();
      await connection.close();
    },
  };
}
