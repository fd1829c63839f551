import type { Command } from "commander";

export function declareApprovalCommands(_program: Command): void {}
