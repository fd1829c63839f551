import { Argument, type Command } from "commander";

export function declareConnectCommands(program: Command): void {
  program
    .command("connect")
    .description("Set up a forge's webhook, check the token, and prove that a delivery arrives")
    .addArgument(new Argument("<forge>", "gitea also stands for Forgejo").choices(["gitea", "github"]))
    .argument("<org>", "an organisation, a user, or one repository as owner/name")
    .option("--wait <seconds>", "how long the test delivery may take", Number, 20)
    .option("--json", "print JSON")
    .action(async (forge, name, options) => (await import("../handlers/connect.ts")).connect(forge, name, options));
}
