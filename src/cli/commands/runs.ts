import type { Command } from "commander";

export function declareRunCommands(_program: Command): void {}
