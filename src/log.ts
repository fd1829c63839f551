import { type Logger, pino } from "pino";
import pretty from "pino-pretty";
import type { Settings } from "./settings.ts";

export type { Logger };

/** JSON lines on standard error, or readable ones on a terminal. */
export function createLogger(settings: Pick<Settings, "LOG_LEVEL">): Logger {
  const options = { level: settings.LOG_LEVEL, base: null, timestamp: pino.stdTimeFunctions.isoTime };
  const output = process.stderr.isTTY ? pretty({ destination: 2, singleLine: true, sync: true }) : pino.destination(2);
  return pino(options, output);
}
