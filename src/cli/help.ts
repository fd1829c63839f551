/** `--help` shows what a beginner needs, and `help --all` shows everything. */

import { type Command, Help, type HelpConfiguration } from "commander";
import { ADVANCED } from "./options.ts";

/** The commands of the tutorial and of a usual day, in the order in which people meet them. */
const EVERYDAY: Record<string, Record<string, string>> = {
  "Get started:": {
    init: "make this folder a project, with an example definition",
    start: "run the service",
    connect: "set up the webhook of an organisation or a repository",
  },
  "Write definitions:": {
    new: "write a definition to start from",
    check: "find the mistakes, with file and line",
    test: "run the tests in the definitions",
    backtest: "show what a change would have done in the last 30 days",
    sync: "put the definitions in force",
  },
  "See what happens:": {
    events: "list what has arrived",
    tasks: "list the issues that were opened",
    explain: "say why something did or did not happen",
    doctor: "check that all is well, and say what to do",
  },
  "Step in:": {
    run: "run a definition now",
    pause: "stop a definition from acting",
    resume: "let it go on",
    retry: "finish what failed",
  },
};

function overview(program: Command, helper: Help): string {
  const everyday = Object.values(EVERYDAY).flatMap(Object.keys);
  const width = Math.max(...everyday.map((name) => name.length));
  const others = helper
    .visibleCommands(program)
    .map((command) => command.name())
    .filter((name) => !everyday.includes(name) && name !== "help");
  const wrapped = (text: string): string => helper.boxWrap(text, helper.helpWidth ?? 80);
  return [
    `Usage: ${helper.commandUsage(program)}\n`,
    `${wrapped(program.description())}\n`,
    ...Object.entries(EVERYDAY).flatMap(([heading, commands]) => {
      const items = Object.entries(commands).map(([name, summary]) => helper.formatItem(name, width, summary, helper));
      return helper.formatItemList(heading, items, helper);
    }),
    `${wrapped(`For later: ${others.sort().join(", ")}`)}\n`,
    "`activity-core COMMAND --help` says how to use a command.",
    "`activity-core help --all` describes them all. `--version` prints the version.\n",
  ].join("\n");
}

function withoutAdvancedOptions(command: Command, helper: Help): string {
  const all = helper.visibleOptions(command);
  const usual = all.filter(({ helpGroupHeading }) => helpGroupHeading !== ADVANCED);
  helper.visibleOptions = () => usual;
  const more = `\n\`activity-core help --all ${command.name()}\` also shows the advanced options.\n`;
  return Help.prototype.formatHelp.call(helper, command, helper) + (usual.length < all.length ? more : "");
}

/** It changes only what help prints, so a mistyped command or option still gets its "Did you mean". */
export const briefHelp: HelpConfiguration = {
  formatHelp: (command, helper) => (command.parent ? withoutAdvancedOptions : overview)(command, helper),
};

export function declareHelpCommand(program: Command): void {
  program
    .command("help")
    .description("say how to use a command")
    .argument("[command...]", "the command, such as `start` or `tokens create`")
    .option("--all", "also show the commands and options that few people need")
    .action((names: string[], { all }: { all?: boolean }) => {
      const command = names.reduce(
        (parent, name) =>
          parent.commands.find((one) => [one.name(), ...one.aliases()].includes(name)) ??
          program.error(`error: unknown command '${names.join(" ")}'`),
        program,
      );
      if (all) command.configureHelp({ ...command.configureHelp(), formatHelp: Help.prototype.formatHelp });
      command.outputHelp();
    });
}
