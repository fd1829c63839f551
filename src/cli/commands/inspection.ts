import { type Command, InvalidArgumentError } from "commander";
import { withJson, withPaging } from "../options.ts";

const explaining = () => import("../handlers/inspection/explain.ts");

function parseStatus(value: string): number {
  if (/^\d{3}$/.test(value)) return Number(value);
  throw new InvalidArgumentError("It must be an HTTP status, such as 401.");
}

export function declareInspectionCommands(program: Command): void {
  withJson(program.command("explain"))
    .description("say why each definition did or did not act")
    .argument("<id>", "the id of an event, a forge's delivery, a run or a task, or an issue's URL")
    .option("--definition <id>", "only this definition")
    .option("--all", "give the reason for every definition, however many there are")
    .action(async (id, options) => (await explaining()).explain(id, options));

  withPaging(program.command("deliveries"))
    .description("count the deliveries that gave no event, and list the recent ones")
    .option("--source <source>", "only those sent to /webhooks/<source>")
    .option("--status <status>", "only those answered with this HTTP status", parseStatus)
    .action(async (options) => (await explaining()).deliveries(options));
}
