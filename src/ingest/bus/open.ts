/** The bus of a process that may start while NATS is away. */
import { UserError } from "../../common/errors.ts";
import { retryInBackground } from "../../common/retry.ts";
import type { Logger } from "../../telemetry/log.ts";
import { type Bus, connectBus } from "./bus.ts";
import type { BusSettings } from "./connection.ts";

/** Until NATS is there, it acts like a bus that has lost its connection. Throws if NATS refuses the settings. */
export async function openBus(settings: BusSettings, log: Logger): Promise<Bus> {
  const closing = new AbortController();
  let bus: Bus | undefined;
  async function connect(): Promise<void> {
    const connected = await connectBus(settings, log);
    if (closing.signal.aborted) await connected.close();
    else bus = connected;
  }
  const { arrival } = await retryInBackground(connect, { log, signal: closing.signal });

  const absent = (): Promise<never> => Promise.reject(new UserError("NATS is not connected"));
  return {
    publish: (envelope) => bus?.publish(envelope) ?? absent(),
    backlog: () => bus?.backlog() ?? absent(),
    oldestUnrouted: () => bus?.oldestUnrouted() ?? absent(),
    check: () => bus?.check() ?? absent(),
    ready: () => bus?.ready() ?? false,
    consume(handler) {
      let stopped = false;
      const consumer = arrival.then(() => (stopped ? undefined : bus?.consume(handler))).catch(() => undefined);
      return {
        async stop() {
          stopped = true;
          if (bus) await (await consumer)?.stop();
        },
      };
    },
    async close() {
      closing.abort();
      await bus?.close();
    },
  };
}
