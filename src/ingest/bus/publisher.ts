import { createInbox, type Msg, type MsgHdrs, type NatsConnection } from "@nats-io/transport-node";
import { Obstacle } from "../../obstacle.ts";
import { STREAM, SUBJECT } from "./stream.ts";

/** Gitea gives up on a delivery after five seconds, and should see our answer first. */
const ACK_TIMEOUT_MS = 3000;
const TICK_MS = 500;

interface Pending {
  resolve(): void;
  reject(error: Error): void;
  ticksLeft: number;
}

interface Publisher {
  /** Resolves once the stream has stored the message. */
  send(data: Uint8Array, headers?: MsgHdrs): Promise<void>;
  /** Fails every message that is still waiting for its acknowledgement. */
  abandon(reason: string): void;
  close(): void;
}

/**
 * JetStream's publish is a request and its reply. The client's own costs a timer, a stack trace and a system
 * call each time, which is much of the receiver's work. Here all messages share a timer, and those of one turn
 * of the event loop share a write.
 */
export function createPublisher(connection: NatsConnection, onStreamMissing: () => void): Publisher {
  const inbox = `${createInbox()}.`;
  const pending = new Map<string, Pending>();
  let unsent: { reply: string; data: Uint8Array; headers?: MsgHdrs }[] = [];
  let count = 0;

  function settle(reply: string, failure: string | Obstacle | null): void {
    const waiting = pending.get(reply);
    pending.delete(reply);
    if (failure === null) waiting?.resolve();
    else waiting?.reject(failure instanceof Obstacle ? failure : new Error(failure));
  }

  function flush(): void {
    const messages = unsent;
    unsent = [];
    for (const { reply, data, headers } of messages) {
      try {
        connection.publish(SUBJECT, data, { reply, headers });
      } catch (error) {
        settle(reply, String(error));
      }
    }
  }

  function onReply(message: Msg): void {
    if (message.headers?.code === 503) {
      onStreamMissing();
      settle(message.subject, `the NATS stream ${STREAM} does not answer`);
      return;
    }
    const ack = readAck(message);
    if (ack?.error) settle(message.subject, refusalFor(ack.error.description));
    else if (ack?.stream === STREAM) settle(message.subject, null);
  }

  function abandon(reason: string): void {
    for (const reply of pending.keys()) settle(reply, reason);
  }

  connection.subscribe(`${inbox}*`, {
    callback: (error, message) => (error ? abandon(error.message) : onReply(message)),
  });

  // Counting ticks, unlike reading the clock, does not blame NATS for time that this process was busy.
  const timer = setInterval(() => {
    for (const [reply, waiting] of pending) {
      if (waiting.ticksLeft-- === 0) settle(reply, "NATS did not acknowledge the event in time");
    }
  }, TICK_MS).unref();

  return {
    send: (data, headers) =>
      new Promise((resolve, reject) => {
        const reply = inbox + count++;
        pending.set(reply, { resolve, reject, ticksLeft: ACK_TIMEOUT_MS / TICK_MS });
        if (unsent.push({ reply, data, headers }) === 1) setImmediate(flush);
      }),
    abandon,
    close(): void {
      clearInterval(timer);
      abandon("the service is stopping");
    },
  };
}

/** Null for a reply that is not JetStream's: anyone who listens to the subject can answer. */
function readAck(message: Msg): { stream?: string; error?: { description: string } } | null {
  try {
    return message.json();
  } catch {
    return null;
  }
}

/** A failure to write comes with the name of the file. */
function refusalFor(description: string): Obstacle {
  const full = /no space left|insufficient (storage )?resources/i.test(description);
  return new Obstacle(full ? "the disk of NATS is full" : `NATS refuses events: ${description.split(": ").at(-1)}`);
}
