import { median } from "./measure.js";

function figure(value) {
  return value.toLocaleString("en", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

/** The median, with the least and the most. */
function spread(values, unit) {
  const range = values.length > 1 ? ` (${figure(Math.min(...values))}–${figure(Math.max(...values))})` : "";
  return `${figure(median(values))} ${unit}${range}`;
}

function markdown(heads, rows) {
  return [heads, heads.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

/** Prints each result as it comes, and at the end all that have a peer or a target as one Markdown table. */
export class Report {
  #facts = new Set();
  #table = [];
  #faults = [];
  #judges;
  #row;

  constructor({ judges }) {
    this.#judges = judges;
  }

  /** Something about the hardware or the software, without which the figures mean nothing. */
  fact(text) {
    this.#facts.add(text);
  }

  /** A row that fails does not stop the next. */
  async row(name, title, run) {
    this.#row = name;
    console.log(`\n## ${name}: ${title}\n`);
    const start = performance.now();
    await run().catch((error) => this.fault(error.message));
    console.log(`(${((performance.now() - start) / 1000).toFixed(0)} s)`);
  }

  fault(text) {
    console.log(`FAILED: ${text}`);
    this.#faults.push(`${this.#row}: ${text}`);
  }

  /**
   * The ratio of the medians of two series, each `{ name, values, memory? }`, against `atLeast` or `atMost`.
   * With `detail`, it gets a line in the last table only when it misses.
   */
  compare(work, unit, [measured, against], { atLeast, atMost, detail } = {}) {
    const ratio = median(measured.values) / median(against.values);
    const missed = this.#judges && !(ratio >= (atLeast ?? 0) && ratio <= (atMost ?? Number.POSITIVE_INFINITY));
    const bound = (atLeast && `at least ${atLeast}×`) ?? (atMost && `at most ${atMost}×`);
    const verdict = missed ? "MISSED" : "met";
    const target = bound ? `${bound}${this.#judges ? `: ${verdict}` : ""}` : "none";
    const [first, second] = [measured, against].map(
      ({ name, values, memory }) => `${name}: ${spread(values, unit)}${memory ? `, peak ${figure(memory)} MiB` : ""}`,
    );
    console.log(`${work.padEnd(48)} ${first} / ${second} = ${figure(ratio)}×${bound ? `, ${target}` : ""}`);
    if (missed || !detail) this.#table.push([work, first, second, `${figure(ratio)}×`, target]);
    if (missed) this.#faults.push(`${this.#row}: ${work}, against ${against.name}, missed its target`);
  }

  /** Whether all went well. */
  finish() {
    console.log(`\n## Results\n\n${[...this.#facts].map((fact) => `- ${fact}`).join("\n")}\n`);
    console.log(this.#judges ? "Medians, with the least and the most.\n" : "A smoke run: the figures mean nothing.\n");
    console.log(markdown(["Work", "Measured", "Against", "Ratio", "Target"], this.#table));
    for (const fault of this.#faults) console.log(`\nFAILED ${fault}`);
    return this.#faults.length === 0;
  }
}
