import type { Command } from "commander";

export function declareInspectionCommands(_program: Command): void {}
