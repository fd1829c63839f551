import type { Command } from "commander";

export function declareConnectCommands(_program: Command): void {}
