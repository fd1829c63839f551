import type { Command } from "commander";

export function declareServiceCommands(_program: Command): void {}
