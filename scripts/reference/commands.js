// The commands and their options, from their declarations.
import { Help } from "commander";
import { createProgram } from "../../src/cli/program.ts";
import { groupBy } from "../../src/common/group-by.ts";
import { code, codes, paragraphs, table } from "./markdown.js";

/** The page describes these once. */
const SHARED = ["--json", "--limit", "--cursor"];

const withDescendants = (command) => [command, ...command.commands.flatMap(withDescendants)];
const pathOf = (command) => (command.parent ? [...pathOf(command.parent), command.name()] : []);

function rowOf(command) {
  const help = new Help();
  const words = command.registeredArguments.map((one) => {
    const name = `${one.name().toUpperCase()}${one.variadic ? "…" : ""}`;
    return one.required ? name : `[${name}]`;
  });
  const details = [
    ...command.registeredArguments
      .filter(({ description }) => description)
      .map((one) => `${code(one.name().toUpperCase())}: ${help.argumentDescription(one)}`),
    ...command.options
      .filter(({ long }) => !SHARED.includes(long))
      .map((one) => `${code(one.flags)}${one.mandatory ? " (required)" : ""}: ${help.optionDescription(one)}`),
    codes(command.options.map(({ long }) => long).filter((long) => SHARED.includes(long))),
  ];
  const names = [[...pathOf(command), ...words].join(" "), ...command.aliases()];
  return [codes(names), command.description(), details.filter(Boolean).join(" <br> ")];
}

function commandTables() {
  const groups = groupBy(createProgram().commands, (command) => command.helpGroup());
  return paragraphs(
    [...groups].flatMap(([group, commands]) => [
      `## ${group.replace(/:$/, "")}`,
      table(["Command", "Does", "Takes"], commands.flatMap(withDescendants).map(rowOf)),
    ]),
  );
}

export const commandRegions = { commands: commandTables };
