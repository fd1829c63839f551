import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { ConsumerMessages, JetStreamManager, JsMsg } from "@nats-io/jetstream";
import type { ObjectStore } from "@nats-io/obj";
import { messageOf } from "../../common/errors.ts";
import type { Logger } from "../../telemetry/log.ts";
import { getObject, pointerOf, removeOrphans } from "./large-envelopes.ts";
import { type BusMessage, readMessage } from "./message.ts";
import { ACK_WAIT_MS, CONSUMER, removeAcknowledged, STREAM } from "./stream.ts";

const BATCH_MESSAGES = 250;
const BATCH_BYTES = 4 * 1024 * 1024;
const PULL_MS = 5000;
const RETRY_MS = [100, 500, 1000, 2000];
const SET_ASIDE_MS = 30_000;
const ORPHAN_SWEEP_MS = 60 * 60 * 1000;

/** A batch is acknowledged when this resolves, and offered again when it rejects. */
export type BatchHandler = (batch: BusMessage[]) => Promise<void>;

interface Parts {
  manager: JetStreamManager;
  objects: ObjectStore;
  /** Makes the stream and the consumer again, should they be gone. */
  repair(): Promise<void>;
  log: Logger;
}

/** Fetches messages from the stream, and gives the handler whatever has arrived since its last batch. */
export class BatchConsumer {
  /** Received and not yet acknowledged, oldest first. Never more than two batches. */
  private readonly held = new Set<JsMsg>();
  private readonly stopping = new AbortController();
  private readonly timers: NodeJS.Timeout[];
  private readonly fetching: Promise<void>;
  private handling: Promise<void> | undefined;
  private pull: ConsumerMessages | undefined;
  private lastError: unknown;

  constructor(
    private readonly parts: Parts,
    private readonly handler: BatchHandler,
  ) {
    this.timers = [
      setInterval(() => this.keepHeld(), ACK_WAIT_MS / 3),
      setInterval(() => this.sweep(), ORPHAN_SWEEP_MS),
    ];
    this.fetching = this.fetchMessages();
  }

  /** Lets the running batch finish, and gives the other messages back at once. */
  async stop(): Promise<void> {
    this.stopping.abort();
    this.pull?.stop();
    await this.fetching;
    await this.handling;
    for (const timer of this.timers) clearInterval(timer);
    for (const message of this.held) message.nak();
    this.held.clear();
  }

  private get running(): boolean {
    return !this.stopping.signal.aborted;
  }

  /** Not the library's `consume`: it would keep fetching into its own buffer while the handler cannot store. */
  private async fetchMessages(): Promise<void> {
    while (this.running) {
      try {
        const consumer = await this.parts.manager.jetstream().consumers.get(STREAM, CONSUMER);
        await removeAcknowledged(this.parts.manager, await consumer.info(true));
        this.pull = await consumer.fetch({ max_messages: BATCH_MESSAGES, expires: PULL_MS });
        if (!this.running) this.pull.stop();
        for await (const message of this.pull) {
          this.held.add(message);
          this.handling ??= this.handleHeld();
        }
      } catch (error) {
        this.parts.log.warn(`Cannot read from NATS, trying again: ${messageOf(error)}`);
        await this.pause(1000);
        if (this.running) await this.parts.repair();
      }
      if (this.held.size >= BATCH_MESSAGES) await this.handling;
    }
  }

  private async handleHeld(): Promise<void> {
    // Messages that came in the same read join the first batch. Nothing waits for more.
    await nextTurn();
    let failures = 0;
    while (this.running && this.held.size > 0) {
      const done = failures < RETRY_MS.length ? await this.attempt(this.nextBatch()) : await this.attemptOneByOne();
      failures = done ? 0 : failures + 1;
      if (done) continue;
      this.parts.log.warn(`Cannot take events from the stream, trying again: ${messageOf(this.lastError)}`);
      await this.pause(RETRY_MS[Math.min(failures, RETRY_MS.length) - 1]);
    }
    this.handling = undefined;
  }

  /** An envelope from the object store travels alone, so that only one is in memory. */
  private nextBatch(): JsMsg[] {
    const batch: JsMsg[] = [];
    let bytes = 0;
    for (const message of this.held) {
      if (pointerOf(message)) return batch.length > 0 ? batch : [message];
      bytes += message.data.length;
      if (batch.push(message) === BATCH_MESSAGES || bytes >= BATCH_BYTES) break;
    }
    return batch;
  }

  /**
   * After repeated failures, finds out whether one message is the cause. If every message fails, it is an outage, and
   * all keep their order. One that fails again after a later one has succeeded, say because its object is damaged, is
   * redelivered later, so that it blocks nothing. (The router parks an event that it can read and cannot route.)
   */
  private async attemptOneByOne(): Promise<boolean> {
    const failed: JsMsg[] = [];
    for (const message of [...this.held]) {
      if (!this.running) break;
      if (!(await this.attempt([message]))) {
        failed.push(message);
        continue;
      }
      for (const suspect of failed.splice(0)) {
        if (!(await this.attempt([suspect]))) this.setAside(suspect);
      }
    }
    return failed.length === 0;
  }

  private setAside(message: JsMsg): void {
    this.parts.log.error({ sequence: message.seq }, `An event is set aside for now: ${messageOf(this.lastError)}`);
    message.nak(SET_ASIDE_MS);
    this.held.delete(message);
  }

  private async attempt(batch: JsMsg[]): Promise<boolean> {
    try {
      const [first] = batch;
      if (first && pointerOf(first)) await this.handleLarge(first);
      else await this.handler(batch.map((message) => readMessage(message, message.data)));
      for (const message of batch) {
        message.ack();
        this.held.delete(message);
      }
      return true;
    } catch (error) {
      this.lastError = error;
      return false;
    }
  }

  private async handleLarge(message: JsMsg): Promise<void> {
    const name = pointerOf(message);
    const data = await getObject(this.parts.objects, name);
    if (data === "handled") return;
    if (data === "unknown") {
      const error = "The message points to an object that the object store does not hold.";
      return this.handler([{ ...readMessage(message, message.data), value: undefined, error }]);
    }
    await this.handler([readMessage(message, data)]);
    // Should this fail, the message comes again or the sweep finds the object.
    await message
      .ackAck()
      .then(() => this.parts.objects.delete(name))
      .catch((error: unknown) => this.parts.log.warn(`Cannot remove a handled object: ${messageOf(error)}`));
  }

  /** Keeps the server from giving our messages to another router. */
  private keepHeld(): void {
    for (const message of this.held) message.working();
  }

  private sweep(): void {
    removeOrphans(this.parts.manager, this.parts.objects).catch((error: unknown) =>
      this.parts.log.warn(`Cannot clean the object store: ${messageOf(error)}`),
    );
  }

  private async pause(milliseconds: number | undefined): Promise<void> {
    await sleep(milliseconds, undefined, { signal: this.stopping.signal }).catch(() => {});
  }
}
