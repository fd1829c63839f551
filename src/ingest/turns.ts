import { setImmediate as nextTurn } from "node:timers/promises";

let coming: Promise<void> | undefined;

/**
 * One promise for all the requests that were read in this turn of the event loop. Those that await it before each stage
 * of their work pass through that stage together, while its code is in the processor's cache. Nothing waits for more.
 */
export function sharedTurn(): Promise<void> {
  coming ??= nextTurn().then(() => {
    coming = undefined;
  });
  return coming;
}
