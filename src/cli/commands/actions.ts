import type { Command } from "commander";

export function declareActionCommands(_program: Command): void {}
