/**
 * Turns under load. A side is a running receiver:
 *
 *   name, port, process
 *   handled()          how many events it is done with so far; cheap enough to poll
 *   tracker?           where its tasks arrive
 *   verify?(totals)    checks its own records against `{ events, tasks }` so far
 *   clear?()           drops what the turn left behind
 */
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { send } from "./load.js";
import { byTurns, until } from "./measure.js";
import { forgedDelivery, prepareDeliveries } from "./workload.js";

const MAX_DELIVERIES = 500_000;
/** For what a server still does after a turn, such as closing workflows. */
const REST_MS = 500;

const totals = new WeakMap();

/**
 * Sends `count` deliveries, waits until the side is done with them, and checks that exactly their events and tasks came
 * out. Gives the milliseconds to that end, and to the last task.
 */
export async function turn(side, count, { connections, ...workload }) {
  const deliveries = prepareDeliveries(count, workload);
  const tasks = deliveries.flatMap(({ task }) => task ?? []);
  const before = totals.get(side) ?? { events: 0, tasks: 0 };
  const total = { events: before.events + count, tasks: before.tasks + tasks.length };
  totals.set(side, total);
  const { name, tracker } = side;

  const start = await send(side.port, deliveries, connections);
  await until(
    `${name} to handle ${count} events`,
    async () => {
      side.process.requireAlive();
      // Asking the side costs it something, so the tracker is asked first.
      return (!tracker || tracker.issues.length >= total.tasks) && (await side.handled()) >= total.events;
    },
    10,
  );
  const ms = performance.now() - start;

  assert.equal(await side.handled(), total.events, `${name} handled more events than it got`);
  await side.verify?.(total);
  await side.clear?.();
  if (!tracker) return { ms };
  const arrived = tracker.issues.slice(before.tasks);
  assert.deepEqual(arrived.map(({ task }) => task).sort(), tasks.sort(), `${name} made the wrong tasks`);
  return { ms, toTracker: arrived.at(-1).at - start };
}

/** A side that skipped the signature would handle this delivery too, and fail the checks of the turn. */
export async function warmUp(side, load) {
  await send(side.port, [forgedDelivery()], 1, () => true);
  await turn(side, 2, load);
}

/**
 * Each side's events per second in each round, as a series for the report. Without a `size`, a side's turn has as many
 * deliveries as it handled in `seconds` the last time, since the sides' speeds are orders of magnitude apart.
 */
export async function eventsPerSecond(sides, workload, { rounds, size, seconds, connections }) {
  const load = { ...workload, connections };
  const rates = new Map();
  async function rateOf(side, count) {
    rates.set(side, (count / (await turn(side, count, load)).ms) * 1000);
    return rates.get(side);
  }

  for (const side of sides) {
    await warmUp(side, load);
    for (let count = 8; count <= (size ?? MAX_DELIVERIES); count *= 2) {
      if (count / (await rateOf(side, count)) > seconds / 2) break;
    }
  }
  const results = await byTurns(sides, rounds, async (side) => {
    await sleep(REST_MS);
    // Whole groups, so that the share of matches is exact.
    const groups = Math.ceil(Math.min(rates.get(side) * seconds, MAX_DELIVERIES) / workload.oneIn);
    return rateOf(side, size ?? groups * workload.oneIn);
  });
  return sides.map((side, index) => seriesOf(side, results[index]));
}

export function seriesOf(side, values) {
  return { name: side.name, values, memory: side.process.peakMemory() };
}
