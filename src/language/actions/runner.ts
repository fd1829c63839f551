/** The part of an action's file that says how it runs. */
import type { z } from "zod";
import type { Json, JsonSchema } from "../../common/json.ts";
import { checkUntyped } from "../definitions/untyped.ts";
import type { Yaml } from "../files/yaml.ts";
import { isTemplate } from "../templates/template.ts";
import { readArgv } from "./argv.ts";
import type { CommandRunner, FunctionRunner, HttpRunner, OperatorAction } from "./operator-action.ts";
import { type actionSchema, commandSchema, functionSchema, httpSchema, variableName } from "./schema.ts";
import { checkTemplates, type Types } from "./templates.ts";

const RUNNERS = ["http", "command", "function"] as const;

/** An address may begin with one of the worker's own values, which then stands in it as it is. */
export const BASE_URL = /^\{\{\s*(secrets|variables)\.(\w+)\s*\}\}(?=[/?]|$)/;
const OWN_HEADERS = /^(host|content-length|transfer-encoding|connection|idempotency-key|x-activity-.*)$/i;

export function readRunner(
  yaml: Yaml,
  written: Partial<z.output<typeof actionSchema>>,
  input: JsonSchema,
  types: Types,
): OperatorAction["runner"] | null {
  const [type, second] = RUNNERS.filter((key) => written[key] !== undefined);
  if (second) yaml.report([second], `an action has either "${type}" or "${second}"; make two actions`);
  const value = type && written[type];
  if (!value) {
    yaml.report(type ? [type] : [], 'an action needs one of "http", "command" and "function", which says how it runs');
    return null;
  }
  if (type === "http") return readHttp(yaml, value, types);
  return type === "command" ? readCommand(yaml, value, input, types) : readFunction(yaml, value);
}

function readHttp(yaml: Yaml, value: Json, types: Types): HttpRunner | null {
  const http = yaml.read(httpSchema, ["http"], typeof value === "string" ? { url: value } : value);
  if (!http) return null;
  const { url, headers, body, method } = http;
  checkTemplates(yaml, ["http"], { url, headers, body: body ?? null }, types);

  const origin = /^https?:\/\/[^/?#@\\]+(?=[/?]|$)/i.exec(url)?.[0] ?? "";
  if (!BASE_URL.test(url) && (isTemplate(origin) || !URL.canParse(origin))) {
    const cure = "https://host/ with no user name and no {{ }} in the host, or with {{ variables.NAME }}/";
    yaml.report(["http", "url"], `the address must start with ${cure}`);
  }
  for (const name of Object.keys(headers)) {
    const path = ["http", "headers", name];
    if (!/^[\w-]+$/.test(name)) yaml.report(path, "a header's name has only letters, digits and -");
    if (OWN_HEADERS.test(name)) yaml.report(path, `${name} is set for you; remove it`);
  }
  checkUntyped(yaml, ["http", "body"], body, "warning");
  if (method === "GET" && body !== undefined) yaml.report(["http", "body"], "a GET has no body; use the address");
  return { type: "http", ...http };
}

function readCommand(yaml: Yaml, value: Json, input: JsonSchema, types: Types): CommandRunner | null {
  if (typeof value !== "object" || Array.isArray(value)) {
    yaml.report(["command"], 'list the program and its arguments under "argv", as in argv: [./deploy.sh, --fast]');
    return null;
  }
  const command = yaml.read(commandSchema, ["command"], value);
  if (!command) return null;
  for (const name of Object.keys(command.env)) yaml.read(variableName, ["command", "env", name], name);
  checkTemplates(yaml, ["command", "env"], command.env, types);
  return { type: "command", ...command, argv: readArgv(yaml, command, input, types) };
}

function readFunction(yaml: Yaml, value: Json): FunctionRunner | null {
  const written = yaml.read(functionSchema, ["function"], typeof value === "string" ? { module: value } : value);
  if (isTemplate(written?.module)) yaml.report(["function", "module"], "the path of the module cannot have a {{ }}");
  return written && { type: "function", ...written };
}
