/**
 * Bounds the memory of bodies that are still arriving. A signature can be checked only once all of its body is there,
 * so until then anyone's bytes are held.
 */
import type { Readable } from "node:stream";

interface Held {
  bytes: number;
  since: number;
}

export class BodyDropped extends Error {
  readonly statusCode = 503;
}

/**
 * The function counts a body's bytes as they are read. Past `maxBytes`, the body that has held the most for the
 * longest fails with BodyDropped. So neither large nor slow senders can push out a small, quick one, and a length that
 * is only announced reserves nothing.
 */
export function createBodyBudget(maxBytes: number): (body: Readable) => void {
  const bodies = new Map<Readable, Held>();
  let total = 0;

  function release(body: Readable): void {
    total -= bodies.get(body)?.bytes ?? 0;
    bodies.delete(body);
  }

  function dropCostliest(): void {
    const now = performance.now();
    const cost = ({ bytes, since }: Held): number => bytes * (now - since + 1);
    const [body] = [...bodies].reduce((worst, next) => (cost(next[1]) > cost(worst[1]) ? next : worst));
    release(body);
    // Its reader lets go of the bytes and answers. Destroying the stream would leave no way to answer.
    body.emit("error", new BodyDropped("too many large bodies are arriving at once"));
  }

  return (body) => {
    const held = { bytes: 0, since: performance.now() };
    const done = (): void => release(body);
    bodies.set(body, held);
    body.on("end", done).on("close", done).on("error", done);
    body.on("data", (chunk: Buffer) => {
      if (!bodies.has(body)) return;
      held.bytes += chunk.length;
      total += chunk.length;
      while (total > maxBytes) dropCostliest();
    });
  };
}
