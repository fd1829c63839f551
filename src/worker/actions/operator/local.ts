/** The two runners that start a process on the worker's machine. */
import { resolve } from "node:path";
import { writeJson } from "../../../common/json.ts";
import { packagePath } from "../../../common/package-root.ts";
import { fillArgv } from "../../../language/actions/argv.ts";
import type { CommandRunner, FunctionRunner } from "../../../language/actions/operator-action.ts";
import { fillValue } from "../../../language/actions/templates.ts";
import { mapValues } from "../../../language/expressions/types.ts";
import { textOf } from "../../../language/expressions/values.ts";
import { runProcessGroup } from "./process.ts";
import { type ActionReply, AttemptFailure, type Invocation, outputOf } from "./runner.ts";

const HEAP_MIB = 1024;

export async function runCommand(command: CommandRunner, invocation: Invocation): Promise<ActionReply> {
  const { scope, input } = invocation;
  const argv = fillArgv(command, scope);
  const env = mapValues(command.env, (value) => textOf(fillValue(value, scope)));
  const { code, output, log } = await runProcessGroup({ argv, env, stdin: writeJson(input), outputOn: 1 }, invocation);
  if (code === 0 || command.accept.includes(code)) return { code, output: outputOf(output, invocation.action.output) };
  throw new AttemptFailure(`${argv[0]} exited with ${code}`, { code, said: log.trim() || output });
}

/** What the host writes: the text of the function's result, or what it threw. */
type Report = { returned: string } | { threw: string; code?: number; final: boolean };

/** In a process of its own, where an endless loop, `process.exit` or a crash is only its own. */
export async function runFunction(
  { module, export: name }: FunctionRunner,
  invocation: Invocation,
): Promise<ActionReply> {
  const { input, secrets, variables, idempotencyKey, attempt, runId } = invocation;
  const context = { secrets, variables, idempotencyKey, attempt, runId };
  const argv = [process.execPath, `--max-old-space-size=${HEAP_MIB}`, packagePath("bin/function-host.mjs")];
  const stdin = JSON.stringify({ file: resolve(invocation.folder, module), name, input, context });
  const { code, output, log } = await runProcessGroup({ argv, stdin, outputOn: 3 }, invocation);

  const report = outputOf(output) as Report | Record<string, never>;
  if ("returned" in report) return { code: 0, output: outputOf(report.returned, invocation.action.output) };
  if (!("threw" in report)) {
    throw new AttemptFailure(`${module} ended without a result (exit code ${code})`, { code: code || 1, said: log });
  }
  throw new AttemptFailure(`${module} failed`, { code: report.code, final: report.final, said: report.threw });
}
