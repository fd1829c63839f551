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

const HEAD = `# Commands

Every command with its options, as \`activity-core help --all COMMAND\` shows them. \`make docs\` writes this page.

A command exits with 0 when all is well, 1 when it has failed, and 2 for wrong usage or wrong [settings](settings.md).
These options are the same wherever a command has them:

| Option | Does |
|---|---|
| \`--json\` | Prints JSON |
| \`--limit <count>\` | Lists so many: 100 by default, and at most 1,000 |
| \`--cursor <next>\` | Goes on after an earlier page |
`;
const SHARED = ["--json", "--limit", "--cursor"];

function rowOf(command: Command) {
  const help = new Help();
  const words = command.registeredArguments.map((one) => {
    const name = `${one.name().toUpperCase()}${one.variadic ? "…" : ""}`;
    return one.required ? name : `[${name}]`;
  });
  const shared = command.options.filter(({ long }) => SHARED.includes(long)).map(({ long }) => `\`${long}\``);
  const plain = (text: string) => text.replace(/`.*?`|[<*]/g, (part) => (part.length > 1 ? part : `\\${part}`));
  const details = [
    ...command.registeredArguments
      .filter(({ description }) => description)
      .map((one) => `\`${one.name().toUpperCase()}\`: ${plain(help.argumentDescription(one))}`),
    ...command.options
      .filter(({ long }) => !SHARED.includes(long))
      .map((one) => `\`${one.flags}\`${one.mandatory ? " (required)" : ""}: ${plain(help.optionDescription(one))}`),
    ...(shared.length > 0 ? [shared.join(", ")] : []),
  ];
  const names = [[...pathOf(command), ...words].join(" "), ...command.aliases()].map((name) => `\`${name}\``);
  const cells = [names.join(", "), plain(command.description()), details.join(" <br> ")];
  return `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
}

test("the reference of commands is current (`make docs` writes it)", async () => {
  const { commands } = createProgram();
  const sections = [...new Set(commands.map((command) => command.helpGroup()))].map((group) => {
    const rows = commands
      .filter((command) => command.helpGroup() === group)
      .flatMap(withDescendants)
      .map(rowOf);
    return `## ${group.replace(/:$/, "")}\n\n| Command | Does | Takes |\n|---|---|---|\n${rows.join("\n")}\n`;
  });
  await expect([HEAD, ...sections].join("\n")).toMatchFileSnapshot("../../docs/reference/commands.md");
});
