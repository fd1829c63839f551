import { once } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { expiring } from "../../src/common/deadline.ts";

test("a signal expires although garbage was collected meanwhile", async () => {
  setFlagsFromString("--expose-gc");
  const signal = expiring(200, new Error("late"), new AbortController().signal);
  const aborted = once(signal, "abort");
  await nextTurn();
  runInNewContext("gc")();
  await aborted;
  expect(signal.reason.message).toBe("late");
});

test("it ends sooner with any of the other signals", () => {
  const stop = new AbortController();
  const signal = expiring(60_000, new Error("late"), undefined, stop.signal);
  stop.abort("stopped");
  expect(signal.reason).toBe("stopped");
});
