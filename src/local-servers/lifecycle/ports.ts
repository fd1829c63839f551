import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import { UserError } from "../../common/errors.ts";

export const LOOPBACK = "127.0.0.1";

export interface Reservation {
  port: number;
  release(): void;
}

/**
 * A server takes seconds to bind its port, and another instance must not pick the same one meanwhile. Holding the UDP
 * port of that number tells it so, across users and data folders, and ends with this process.
 */
export async function reserveFirstFree(candidates: number[]): Promise<Reservation> {
  for (const port of candidates) {
    const marker = createSocket("udp4");
    try {
      await once(marker.bind(port, LOOPBACK), "listening");
      const probe = createServer((socket) => socket.destroy());
      await once(probe.listen(port, LOOPBACK), "listening");
      await once(probe.close(), "close");
      return { port, release: () => marker.close() };
    } catch {
      marker.close();
    }
  }
  throw new UserError(`Cannot listen on ${LOOPBACK}:${candidates[0]}. Stop the program that has that port.`);
}

/** Ports below the range that systems give to outgoing connections, so that they tend to be free again next time. */
export function sparePorts(): number[] {
  return Array.from({ length: 50 }, () => randomInt(20_000, 32_000));
}
