import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { byTurns, timed } from "../lib/measure.js";
import { BIN, inProject } from "../lib/product.js";
import { runNode } from "../sides/ours.js";
import { installRelease } from "../sides/release.js";

const FILES = ["activity-definitions/onboarding.md", "examples/broken-main.md", "examples/weekly-review.md"];

/** Copies of the examples. Each has conditions of its own, so that no cache can stand in for the work. */
export function copiesOfExamples(count, root = inProject("")) {
  const examples = readdirSync(join(root, "examples"))
    .filter((name) => name.endsWith(".md") && name !== "README.md")
    .map((name) => readFileSync(join(root, "examples", name), "utf8"));
  const copy = (index) =>
    examples[index % examples.length]
      .replace(/^(---\n(?:(?!---).*\n)*?)id: .*\n/, "$1")
      .replace(/^condition: "?(?=[!\w])/gm, `$&run.definition != 'other-${index}' && `);
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`definition-${index}.md`, copy(index)]));
}

export const check = {
  title: "`check` on one file against a bare Node, and on many definitions against a tenth and the first release",
  size: 10_000,
  smoke: 50,
  async run(lab, report, { rounds, size }) {
    const folder = lab.folder();
    async function compare(work, sides, turns, atMost) {
      const results = await byTurns(sides, turns, ({ args, variables }) =>
        timed(() => runNode(args, folder, variables)),
      );
      const series = sides.map(({ name }, index) => ({ name, values: results[index] }));
      report.compare(work, "ms", series, { atMost });
    }

    for (const file of FILES) {
      const sides = [
        { name: "check", args: [BIN, "check", inProject(file)] },
        { name: "node -e 0", args: ["-e", "0"] },
      ];
      // These are short, and so need more turns.
      await compare(`Checking ${file}`, sides, 7 * rounds, 10);
    }
    const sides = [size, Math.ceil(size / 10)].map((count) => ({
      name: `${count} definitions`,
      args: [BIN, "check", lab.folder(copiesOfExamples(count))],
      // Some examples use an action or an event type that is not built in.
      variables: { ACTION_DIRS: inProject("actions"), EVENT_TYPE_DIRS: inProject("examples/event-types") },
    }));
    await compare("Checking many definitions", sides, rounds, 12);

    // Both get the release's examples, since it cannot read today's.
    const release = await installRelease();
    const copies = lab.folder(copiesOfExamples(size, release.folder));
    const both = [{ name: "activity-core", bin: BIN }, release].map(({ name, bin }) => ({
      name,
      args: [bin, "check", copies],
      variables: { ACTION_DIRS: join(release.folder, "actions") },
    }));
    await compare(`Checking ${size} definitions`, both, rounds, 0.333);
  },
};
