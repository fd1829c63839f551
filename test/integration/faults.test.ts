import { expect, test } from "vitest";
import { runStorm } from "../faults/storm.ts";

test("a short storm of kills and tracker faults loses and duplicates nothing", { timeout: 800_000 }, async () => {
  const count = await runStorm({ seed: 7, events: 200, seconds: 25, kills: 1 });
  expect(count).toMatchObject({ lost: 0, duplicated: 0, openWaits: 0 });
  expect(count.waits).toMatchObject({ lost: 0, actedTwice: 0, actedThoughCancelled: 0 });
  expect(count.waits.due).toBeGreaterThan(3);
  expect(count.matching).toBeGreaterThan(30);
  expect(count.unacknowledged).toBeGreaterThan(0);
  expect(count.trackerFaults).toBeGreaterThan(0);
});
