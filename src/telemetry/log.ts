import { fstatSync, writeSync } from "node:fs";
import { type DestinationStream, type Logger, pino } from "pino";
import pretty from "pino-pretty";
import { UserError } from "../common/errors.ts";
import type { Settings } from "../config/settings.ts";
import { createRedactor } from "./redact.ts";

export type { Logger };

/** JSON lines on standard error, or readable ones on a terminal. No line holds a secret of `variables`. */
export function createLogger(
  { LOG_LEVEL, variables = {} }: Pick<Settings, "LOG_LEVEL"> & Partial<Pick<Settings, "variables">>,
  output: DestinationStream = standardError(),
): Logger {
  return pino(
    {
      level: LOG_LEVEL,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      serializers: { err: describeError },
      hooks: { streamWrite: createRedactor(variables) },
    },
    output,
  );
}

function standardError(): DestinationStream {
  if (process.stderr.isTTY) return pretty({ destination: 2, singleLine: true, sync: true });
  const stats = fstatSync(2);
  if (stats.isFIFO() || stats.isSocket()) return pino.destination(2);
  return {
    write(line) {
      try {
        writeSync(2, line);
      } catch {
        // The file's disk is full. pino's own destination would end the service, or keep it from exiting.
      }
    },
  };
}

/** Libraries hang whole requests on their errors, with headers and bodies. Those stay out. */
function describeError(error: unknown): object {
  if (!(error instanceof Error)) return { message: String(error) };
  const { type, message, code, stack } = pino.stdSerializers.err(error);
  return { type, message, code, stack: error instanceof UserError ? undefined : stack };
}
