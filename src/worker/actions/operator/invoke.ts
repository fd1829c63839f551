/** One attempt at an action, however it runs: with its secrets and its time-out, and with no secret in what comes back. */
import { dirname, resolve } from "node:path";
import { excerpt } from "../../../actions/shared/exchange.ts";
import { formatDuration } from "../../../common/duration.ts";
import { messageOf } from "../../../common/errors.ts";
import { writeJson } from "../../../common/json.ts";
import type { Settings } from "../../../config/settings.ts";
import { DEFAULT_SIGNING_SECRET, type OperatorAction } from "../../../language/actions/operator-action.ts";
import { runnerTypes } from "../../../language/actions/templates.ts";
import { Scope } from "../../../language/expressions/scope.ts";
import { own } from "../../../language/expressions/types.ts";
import { validateJson } from "../../../language/planning/schema.ts";
import { redactorOf } from "../../../telemetry/redact.ts";
import { runHttp } from "./http.ts";
import { runCommand, runFunction } from "./local.ts";
import { type ActionReply, AttemptFailure, type Invocation } from "./runner.ts";

/** As `timeout` gives it. */
const TIMED_OUT = 124;

export interface Host {
  settings: Pick<Settings, "root" | "variables">;
  /** Gives ACTION_SIGNING_SECRET where that is not set. */
  generatedSigningSecret(): string;
}

type Request = Omit<Invocation, "secrets" | "variables" | "scope" | "folder">;

/** Rejects with an AttemptFailure, or with the reason of the request's signal. */
export async function invoke(host: Host, request: Request): Promise<ActionReply> {
  const { action, input } = request;
  const { runner } = action;
  const valuesOf = (names: string[]) => Object.fromEntries(names.map((name) => [name, requireVariable(name, host)]));
  const secrets = valuesOf(runner.type === "http" ? [...action.secrets, runner.sign_with] : action.secrets);
  const variables = valuesOf(action.variables);
  const redact = redactorOf(secrets);

  const deadline = new AbortController();
  const late = new AttemptFailure(`it did not end within ${formatDuration(action.timeout)}`, { code: TIMED_OUT });
  const timer = setTimeout(() => deadline.abort(late), action.timeout);
  try {
    const { code, output } = await run(runner, {
      ...request,
      secrets,
      variables,
      scope: new Scope({ input, secrets, variables }, { types: runnerTypes(action) }),
      folder: dirname(resolve(host.settings.root, action.source, action.file)),
      signal: AbortSignal.any([request.signal, deadline.signal]),
    });
    const problems = validateJson(action.output, output);
    if (problems.length === 0) return { code, output: redact.json(output) };
    const said = `${problems.slice(0, 10).join("; ")}. It was ${writeJson(output)}`;
    throw new AttemptFailure("it ran, but its output does not fit the schema", { final: true, said });
  } catch (error) {
    if (request.signal.aborted && error === request.signal.reason) throw error;
    const { said = "", ...details } = error instanceof AttemptFailure ? error.details : { final: true };
    const parts = [redact.text(messageOf(error)), excerpt(redact.text(said))];
    throw new AttemptFailure(parts.filter(Boolean).join(": "), details);
  } finally {
    clearTimeout(timer);
  }
}

function run(runner: OperatorAction["runner"], invocation: Invocation): Promise<ActionReply> {
  if (runner.type === "http") return runHttp(runner, invocation);
  return runner.type === "command" ? runCommand(runner, invocation) : runFunction(runner, invocation);
}

function requireVariable(name: string, { settings, generatedSigningSecret }: Host): string {
  const value = own(settings.variables, name) ?? (name === DEFAULT_SIGNING_SECRET ? generatedSigningSecret() : "");
  if (value) return value;
  throw new AttemptFailure(`${name} is not set. Set it in the worker's environment, and retry`, { final: true });
}
