import type { Command } from "commander";

export function declareScheduleCommands(_program: Command): void {}
