import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { FairLine } from "../../src/trackers/ledger/fair-line.ts";

let line: FairLine;
let underWay: { name: string; end(): void }[];
let turnedAway: string[];
const names = () => underWay.map(({ name }) => name);

beforeEach(() => {
  vi.useFakeTimers();
  [line, underWay, turnedAway] = [new FairLine(), [], []];
});
afterEach(() => void vi.useRealTimers());

async function call(count: number, repo: string, { lineage = "", mayLeave = true } = {}) {
  const name = repo + lineage;
  for (let made = 0; made < count; made++) {
    void line
      .enter({ repo, lineage, mayLeave })
      .then((end) => (end ? underWay.push({ name, end }) : turnedAway.push(name)));
  }
  await vi.advanceTimersByTimeAsync(0);
}

async function endFirst() {
  underWay.shift()?.end();
  await vi.advanceTimersByTimeAsync(0);
}

test("a tracker that answers promptly gets four calls at once, of one repository or of many, and nobody leaves", async () => {
  await call(16, "busy");
  for (const repo of "abcdef") await call(1, repo);
  expect(names()).toEqual(Array(4).fill("busy"));
  await endFirst();
  expect(names()).toEqual(["busy", "busy", "busy", "a"]);
  expect(turnedAway).toEqual([]);
});

test("three slow repositories that came first leave room for a fourth, and keep four calls waiting each", async () => {
  for (const repo of ["x", "y", "z"]) await call(16, repo);
  await vi.advanceTimersByTimeAsync(2000);
  await call(1, "fine");
  expect(names()).toEqual(["x", "x", "x", "x", "y", "z", "fine"]);
  expect(["x", "y", "z"].map((repo) => line.waitingFor(repo))).toEqual([4, 4, 4]);
  expect(turnedAway).toHaveLength(3 * 16 - 6 - 12);
});

test("a tracker that is slow for everybody gets eight calls at most", async () => {
  for (let repo = 0; repo < 30; repo++) await call(1, `repo${repo}`);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(underWay).toHaveLength(8);
});

test("within a repository, a definition goes ahead of one that has calls under way", async () => {
  await call(16, "app", { lineage: " noisy" });
  await call(1, "app", { lineage: " other" });
  await vi.advanceTimersByTimeAsync(1000);
  await endFirst();
  expect(names().at(-1)).toBe("app other");
});

test("a step that has begun its calls is not turned away", async () => {
  await call(16, "slow", { mayLeave: false });
  await vi.advanceTimersByTimeAsync(1000);
  expect(line.waitingFor("slow")).toBe(12);
});
