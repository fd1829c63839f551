import type { Command } from "commander";
import { commaList, jsonCommand, listCommand } from "../options.ts";

const approvals = () => import("../handlers/approvals.ts");
const lists = () => import("../handlers/lists.ts");
const tokens = () => import("../handlers/tokens.ts");

function repeatedList(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...commaList(value)];
}

export function declareApprovalCommands(program: Command): void {
  listCommand(program, "approvals", "list what waits or waited for a person, or show exactly what one would write")
    .argument("[id]", "the approval to show")
    .option("--definition <id>", "only this definition's")
    .option("--status <status>", "only those with this status, such as pending")
    .action(async (id, options) =>
      id ? (await approvals()).oneApproval(id, options) : (await lists()).approvals(options),
    );

  for (const verdict of ["approve", "reject"] as const) {
    jsonCommand(program, verdict, `${verdict} the tasks that wait for a person`)
      .argument("<id>", "an approval, or one of its tasks")
      .option("--task <tasks>", "only these tasks, by number or id", repeatedList)
      .option("--reason <text>", "why, for the record")
      .option("--token <token>", "decide as the holder of this token")
      .action(async (id, options) => (await approvals()).decide(id, verdict, options));
  }

  const list = listCommand(program, "tokens", "list the named tokens").action(async (options) =>
    (await lists()).tokens(options),
  );
  listCommand(list, "list", "list the named tokens").action(async (_options, command: Command) =>
    (await lists()).tokens(command.optsWithGlobals()),
  );
  jsonCommand(list, "create", "make a named token, and print it once")
    .argument("<name>", "who holds it, as in governance.approvers")
    .option("--scopes <scopes>", "of read, publish, run, approve and admin (default: read)", repeatedList)
    .action(async (name, _options, command: Command) => (await tokens()).create(name, command.optsWithGlobals()));
  jsonCommand(list, "revoke", "end a named token at once")
    .argument("<name>", "its name or id")
    .action(async (name, _options, command: Command) => (await tokens()).revoke(name, command.optsWithGlobals()));
  jsonCommand(list, "confirm", "let tokens work again that a restore has suspended")
    .argument("<name...>", "their names or ids")
    .action(async (names, _options, command: Command) => (await tokens()).confirm(names, command.optsWithGlobals()));
}
