// Times `activity-core check`: one file against a bare Node, and ten times the definitions against a tenth.
// The two sides of each comparison take turns, so that a busy moment slows both.
// Usage: node bench/check.js [--definitions 10000] [--rounds 21]
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const { values } = parseArgs({
  options: { definitions: { type: "string", default: "10000" }, rounds: { type: "string", default: "21" } },
});
const many = Number(values.definitions);
const rounds = Number(values.rounds);

const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const check = (path) => [inProject("bin/activity-core.js"), "check", path];
const folder = mkdtempSync(join(tmpdir(), "bench-check-"));
const examples = readdirSync(inProject("examples"))
  .filter((name) => name.endsWith(".md") && name !== "README.md")
  .map((name) => readFileSync(inProject(`examples/${name}`), "utf8"));

/** Copies of the examples. Each has conditions of its own, so that no cache can stand in for the work. */
function writeDefinitions(count) {
  const path = join(folder, `definitions-${count}`);
  mkdirSync(path);
  for (let index = 0; index < count; index++) {
    const text = examples[index % examples.length]
      .replace(/^(---\n(?:(?!---).*\n)*?)id: .*\n/, "$1")
      .replace(/^condition: "?(?=[!\w])/gm, `$&run.definition != 'other-${index}' && `);
    writeFileSync(join(path, `definition-${index}.md`), text);
  }
  return path;
}

/** A run that finds an error throws, so a time is always that of a whole check. */
function time(args) {
  const start = performance.now();
  execFileSync(process.execPath, args, { cwd: folder, maxBuffer: Number.POSITIVE_INFINITY });
  return performance.now() - start;
}

function median(times) {
  return times.toSorted((a, b) => a - b)[Math.floor(times.length / 2)];
}

function compare(name, base, measured, count, limit) {
  const pairs = Array.from({ length: count }, () => [time(base), time(measured)]);
  const [before, after] = [0, 1].map((side) => median(pairs.map((pair) => pair[side])));
  const ratio = after / before;
  if (ratio > limit) process.exitCode = 1;
  const times = `${after.toFixed(0)} ms / ${before.toFixed(0)} ms = ${ratio.toFixed(1)}`;
  console.log(`${name}: ${times} (limit ${limit}${ratio > limit ? ", exceeded" : ""}; medians of ${count})`);
}

try {
  console.log(`Node ${process.version}, ${process.arch}, ${cpus().length} cores`);
  for (const file of ["activity-definitions/onboarding.md", "examples/broken-main.md", "examples/weekly-review.md"]) {
    compare(`check ${file} / node -e 0`, ["-e", "0"], check(inProject(file)), rounds, 5);
  }
  const [few, all] = [many / 10, many].map((count) => check(writeDefinitions(count)));
  compare(`check ${many} definitions / ${many / 10}`, few, all, Math.min(rounds, 3), 12);
} finally {
  rmSync(folder, { recursive: true });
}
