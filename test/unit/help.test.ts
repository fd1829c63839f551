import { type Command, Help } from "commander";
import { expect, test } from "vitest";
import { createProgram } from "../../src/cli/program.ts";

const withDescendants = (command: Command): Command[] => [command, ...command.commands.flatMap(withDescendants)];
const pathOf = (command: Command): string[] => (command.parent ? [...pathOf(command.parent), command.name()] : []);
const COMMANDS = withDescendants(createProgram());

/** What the command line prints, and whether it failed. */
function run(...args: string[]) {
  const program = createProgram();
  let text = "";
  const write = (more: string) => {
    text += more;
  };
  for (const command of withDescendants(program)) {
    command.configureOutput({ writeOut: write, writeErr: write, getOutHelpWidth: () => 80 });
  }
  try {
    program.parse(args, { from: "user" });
    return { text, failed: false };
  } catch (error) {
    return { text, failed: error.exitCode !== 0 };
  }
}

test("--help fits a screen, describes only commands that exist, and names the others", () => {
  const { text, failed } = run("--help");
  expect(failed).toBe(false);
  expect(run("help").text).toBe(text);
  expect(text.split("\n").length).toBeLessThan(42);
  const described = [...text.matchAll(/^ {2}([a-z]+) {2}/gm)].map(([, name]) => name);
  const named = /For later: (.*?)\n\n/s.exec(text)[1].split(/,\s/);
  const all = new Help().visibleCommands(createProgram()).map((command) => command.name());
  expect([...described, ...named, "help"].sort()).toEqual(all.sort());
  expect(described).toEqual(expect.arrayContaining(["init", "start", "sync", "explain"]));
  for (const name of all) expect(run("help", "--all").text).toMatch(new RegExp(`^ {2}${name}[ |]`, "m"));
});

test("no --help speaks of capabilities, affinity, snapshots or batches, and help --all has every option", () => {
  for (const command of COMMANDS) {
    expect(run(...pathOf(command), "--help").text).not.toMatch(/capabilit|affinity|snapshot|batch/i);
    const { text } = run("help", "--all", ...pathOf(command));
    for (const { flags } of command.options) expect(text).toContain(flags);
  }
  expect(run("start", "--help").text).toContain("`activity-core help --all start` also shows");
  expect(run("init", "--help").text).not.toContain("help --all");
});

test.each([
  [["start", "--capabilites", "gpu"], "Did you mean --capabilities?"],
  [["backfil"], "Did you mean backfill?"],
  [["help", "tokens", "forge"], "unknown command 'tokens forge'"],
])("%j is refused with a hint", (args, hint) => {
  expect(run(...args)).toEqual({ failed: true, text: expect.stringContaining(hint) });
});
