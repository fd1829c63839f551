import type { Command } from "commander";

export function declareAuthoringCommands(_program: Command): void {}
