import { expect, test } from "vitest";
import { runStorm } from "./storm.ts";

const seeds = (process.env.SEEDS ?? "1 2 3 4 5").split(/[ ,]+/).map(Number);

test.for(seeds)("seed %i: no event or wait is lost or duplicated, and no cancelled wait acts", async (seed) => {
  const count = await runStorm({ seed, events: 2000, seconds: 90, kills: 2 });
  console.log(`seed ${seed}: ${JSON.stringify(count)}`);
  expect(count).toMatchObject({ lost: 0, duplicated: 0, openRuns: 0, openWaits: 0 });
  expect(count.waits).toMatchObject({ lost: 0, actedTwice: 0, actedThoughCancelled: 0 });
  expect(Math.min(count.waits.due, count.waits.cancelled)).toBeGreaterThan(40);
  expect(count.matching).toBeGreaterThan(500);
  expect(count.caughtUp).toBeGreaterThan(0);
});

test("without the ledger, the count finds duplicates", async () => {
  const count = await runStorm({ seed: 1, events: 300, seconds: 15, kills: 0, withoutLedger: true });
  console.log(`without the ledger: ${JSON.stringify(count)}`);
  expect(count.duplicated).toBeGreaterThan(0);
});
