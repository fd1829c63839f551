/** The bus of a process that may start while NATS is away. */
import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "../../language/errors.ts";
import type { Logger } from "../../log.ts";
import { patiently } from "../../patiently.ts";
import { type Bus, connectBus } from "./bus.ts";
import type { BusSettings } from "./connection.ts";

/** An address that swallows packets holds up the start no longer than this. */
const FIRST_TRY_MS = 5000;

/** Until NATS is there, it acts like a bus that has lost its connection. Throws if NATS refuses the settings. */
export async function openBus(settings: BusSettings, log: Logger): Promise<Bus> {
  const closing = new AbortController();
  let bus: Bus | undefined;
  let goOn = (): void => {};
  const away = new Promise<void>((resolve) => {
    goOn = resolve;
  });
  const connected = patiently(() => connectBus(settings, log), { log, signal: closing.signal, onAway: goOn });
  const arrived = connected.then(async (late) => {
    if (closing.signal.aborted) await late.close();
    else bus = late;
  });
  await Promise.race([arrived, away, sleep(FIRST_TRY_MS, undefined, { ref: false })]);

  const absent = (): Promise<never> => Promise.reject(new UserError("NATS is not connected"));
  return {
    publish: (envelope) => bus?.publish(envelope) ?? absent(),
    backlog: () => bus?.backlog() ?? absent(),
    ready: () => bus?.ready() ?? false,
    consume(handler) {
      let stopped = false;
      const consumer = arrived.then(() => (stopped ? undefined : bus?.consume(handler))).catch(() => undefined);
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
