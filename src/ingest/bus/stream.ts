import {
  type AccountLimits,
  AckPolicy,
  type ConsumerInfo,
  DiscardPolicy,
  JetStreamApiCodes,
  JetStreamApiError,
  type JetStreamManager,
  RetentionPolicy,
  StorageType,
} from "@nats-io/jetstream";
import { nanos } from "@nats-io/transport-node";

export const SUBJECT = "activity.events";
export const STREAM = "ACTIVITY_EVENTS";
export const CONSUMER = "router";

/** How long the messages of a router that died wait for another one. */
export const ACK_WAIT_MS = 15_000;

/** Creates the stream and its consumer where they are missing. Limits that an operator has set are kept. */
export async function provision(manager: JetStreamManager, replicas: number): Promise<void> {
  const { config } = await manager.streams.info(STREAM).catch(async (error: unknown) => {
    rethrowUnless(error, JetStreamApiCodes.StreamNotFound);
    return manager.streams.add({
      name: STREAM,
      subjects: [SUBJECT],
      storage: StorageType.File,
      retention: RetentionPolicy.Workqueue,
      discard: DiscardPolicy.New,
      num_replicas: replicas,
      max_bytes: await sizeLimit(manager, replicas),
    });
  });
  // Discarding old messages, by size or by age, would lose accepted events.
  if (config.discard !== DiscardPolicy.New || config.max_age !== 0 || config.num_replicas < replicas) {
    const num_replicas = Math.max(config.num_replicas, replicas);
    await manager.streams.update(STREAM, { discard: DiscardPolicy.New, max_age: 0, num_replicas });
  }
  await manager.consumers.info(STREAM, CONSUMER).catch((error: unknown) => {
    rethrowUnless(error, JetStreamApiCodes.ConsumerNotFound);
    return manager.consumers.add(STREAM, {
      durable_name: CONSUMER,
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(ACK_WAIT_MS),
      max_ack_pending: 20_000,
    });
  });
}

/**
 * After a crash, NATS 2.9 can bring back messages that were acknowledged. It neither delivers nor removes them, so they
 * would count as a backlog for good, and hold up waits.
 */
export async function removeAcknowledged(manager: JetStreamManager, { ack_floor }: ConsumerInfo): Promise<void> {
  const { messages, first_seq, last_seq } = (await manager.streams.info(STREAM)).state;
  if (messages > 0 && first_seq <= ack_floor.stream_seq && ack_floor.stream_seq <= last_seq) {
    await manager.streams.purge(STREAM, { seq: ack_floor.stream_seq + 1 });
  }
}

const NO_LIMIT = -1;
const USUAL_LIMIT_BYTES = 1024 ** 3;

/** For a new stream. Some accounts take none without a limit, and reserve all of it for each copy. */
export async function sizeLimit(manager: JetStreamManager, replicas: number): Promise<number> {
  const account = await manager.getAccountInfo();
  const tiers: Record<string, { limits: AccountLimits } | undefined> = account.tiers ?? {};
  const { max_bytes_required, max_storage, storage_max_stream_bytes } = (tiers[`R${replicas}`] ?? account).limits;
  if (!max_bytes_required) return NO_LIMIT;
  const limits = [USUAL_LIMIT_BYTES, storage_max_stream_bytes, Math.floor(max_storage / replicas / 4)];
  return Math.min(...limits.filter((bytes) => bytes > 0));
}

function rethrowUnless(error: unknown, code: number): void {
  if (!(error instanceof JetStreamApiError && error.code === code)) throw error;
}
