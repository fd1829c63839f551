import { afterEach, expect, test, vi } from "vitest";
import { chunksOf, mapYielding } from "../../src/common/event-loop.ts";
import { Timeline } from "../../src/language/testing/timeline.ts";
import { readDefinitions, readGiven } from "../../src/language/workspace.ts";
import { builtIn, folderWith } from "../support/definitions.ts";

const NAMES = ["a.md", "b.md", "c.md", "d.md", "e.md", "f.md"];
const source = { name: "team" };

afterEach(() => void vi.restoreAllMocks());

/** How many turns the event loop gets during `work`, when each look at the clock finds `stepMs` gone. */
async function turnsDuring(stepMs: number, work: () => Promise<unknown>) {
  await new Promise(setImmediate);
  let now = performance.now();
  vi.spyOn(performance, "now").mockImplementation(() => (now += stepMs));
  let turns = 0;
  let next = setImmediate(function count() {
    turns += 1;
    next = setImmediate(count);
  });
  await work();
  clearImmediate(next);
  await new Promise(setImmediate);
  return turns;
}

test.each(
  Object.entries({
    "the files of a request or a repository": () =>
      readGiven(
        NAMES.map((file) => ({ source, file, path: file, content: Buffer.from("# Notes") })),
        builtIn,
      ),
    "the files of a folder": () =>
      readDefinitions([{ ...source, path: folderWith(Object.fromEntries(NAMES.map((name) => [name, ""]))) }], builtIn),
    "the runs of a backtest or a replay"() {
      const timeline = new Timeline();
      for (const at of NAMES.keys()) timeline.later(at, () => {});
      return timeline.advance(NAMES.length);
    },
  }),
)("deliveries are served between %s", async (_, work) => {
  expect(await turnsDuring(100, work)).toBeGreaterThanOrEqual(2);
});

test("short work does not rest", async () => {
  expect(await turnsDuring(1, () => mapYielding(NAMES, String))).toBe(0);
});

test("rows are inserted 200 at a time, each once and in order", () => {
  const rows = [...Array(401).keys()];
  const batches = [...chunksOf(rows)];
  expect(batches.map(({ length }) => length)).toEqual([200, 200, 1]);
  expect(batches.flat()).toEqual(rows);
});
