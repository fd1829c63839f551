/** An envelope too large for a message waits in the object store, and a pointer to it takes its place in the stream. */
import { randomUUID } from "node:crypto";
import { type JetStreamManager, type JsMsg, StorageType } from "@nats-io/jetstream";
import { type ObjectStore, Objm } from "@nats-io/obj";
import { deadline, headers, type MsgHdrs } from "@nats-io/transport-node";
import { STREAM, sizeLimit } from "./stream.ts";

const BUCKET = "activity-large-events";
export const POINTER_HEADER = "Activity-Object";

/** Above anything that the receiver makes of a delivery. */
const MAX_OBJECT_BYTES = 256 * 1024 * 1024;
const OBJECT_NAME = /^[0-9a-f-]{36}$/;
const READ_MS = 60_000;
const ORPHAN_AGE_MS = 60 * 60 * 1000;

export async function openObjects(manager: JetStreamManager, replicas: number): Promise<ObjectStore> {
  const options = { storage: StorageType.File, replicas, max_bytes: await sizeLimit(manager, replicas) };
  const objects = await new Objm(manager.jetstream()).create(BUCKET, options);
  // A bucket that is there is left as it is.
  const { config } = (await objects.status()).streamInfo;
  if (config.num_replicas < replicas) await manager.streams.update(config.name, { num_replicas: replicas });
  return objects;
}

/** Stores the bytes, and gives the headers of the message that points to them. */
export async function putObject(objects: ObjectStore, data: Uint8Array): Promise<MsgHdrs> {
  const name = randomUUID();
  await objects.putBlob({ name }, data);
  const pointer = headers();
  pointer.set(POINTER_HEADER, name);
  return pointer;
}

/** The name of the object that a message points to, or "" for an ordinary message. */
export function pointerOf(message: JsMsg): string {
  return message.headers?.get(POINTER_HEADER) ?? "";
}

/** `handled`: only a router removes an object that has a pointer, so this is a late repeat of that pointer. */
export async function getObject(objects: ObjectStore, name: string): Promise<Uint8Array | "handled" | "unknown"> {
  const info = OBJECT_NAME.test(name) ? await objects.info(name) : null;
  if (!info || info.options?.link || info.size > MAX_OBJECT_BYTES) return "unknown";
  // A read whose connection broke half way never ends by itself.
  return (await deadline(objects.getBlob(name), READ_MS)) ?? "handled";
}

/** A crash can leave an object without a pointer. One well older than every message in the stream has none. */
export async function removeOrphans(manager: JetStreamManager, objects: ObjectStore): Promise<void> {
  const stored = await objects.list();
  const { state } = await manager.streams.info(STREAM);
  const oldest = state.messages > 0 ? Date.parse(state.first_ts) : Date.now();
  for (const { name, mtime } of stored) {
    if (Date.parse(mtime) < oldest - ORPHAN_AGE_MS) await objects.delete(name);
  }
}
