/** `actions/<name>.md` → an OperatorAction. */

import { basename } from "node:path";
import { isReservedName } from "../../actions/registry.ts";
import { MINUTE } from "../../common/duration.ts";
import type { Json } from "../../common/json.ts";
import { firstParagraph } from "../files/document.ts";
import type { Yaml } from "../files/yaml.ts";
import { hasError, type Problem } from "../problem.ts";
import { readSourceFile } from "../source-files.ts";
import { readReference } from "./find.ts";
import { readIoSchema } from "./io-schema.ts";
import { actionId, type OperatorAction } from "./operator-action.ts";
import { readRunner } from "./runner.ts";
import { actionName, actionSchema, undoSchema } from "./schema.ts";
import { checkTemplates, runnerTypes, type Types, undoTypes } from "./templates.ts";

export interface ActionFile extends Pick<OperatorAction, "source" | "file"> {
  /** Opens the file, and is shown in messages. */
  path: string;
  /** Null when the file has an error. */
  action: OperatorAction | null;
  /** The name and version that it claims, as far as they can be told. */
  id: string | null;
  /** For reporting what only other files show. */
  yaml: Yaml | null;
  problems: Problem[];
}

export function readActionFile(location: Pick<ActionFile, "source" | "file" | "path">, bytes?: Uint8Array): ActionFile {
  const { source, file, path } = location;
  const { frontmatter: yaml, prose, problems } = readSourceFile(path, bytes, []);
  const broken: ActionFile = { ...location, id: null, action: null, yaml, problems };
  const written = yaml?.readKeys(actionSchema);
  if (!yaml || !written) return broken;
  const fromFileName = readReference(basename(file).replace(/\.\w+$/, ""));
  const name = written.name ?? yaml.read(actionName, ["name"], fromFileName.name) ?? "";
  const version = written.version ?? fromFileName.version ?? 1;
  if (isReservedName(name)) yaml.report(["name"], `${name} is kept for the built-in actions; choose another name`);

  const { status, timeout, retry, exclusive, secrets = [], variables = [] } = written;
  for (const both of secrets.filter((secret) => variables.includes(secret))) {
    yaml.report(["variables"], `${both} is among the secrets too; keep it in one list`);
  }
  const input = readIoSchema(yaml, "input", written.input ?? {});
  const declared = { input, output: readIoSchema(yaml, "output", written.output ?? {}), secrets, variables };
  const runner = readRunner(yaml, written, input, runnerTypes(declared));
  const undo = written.undo ? readUndo(yaml, written.undo, undoTypes(declared)) : null;

  const id = actionId({ name, version });
  const isWhole = runner && status && timeout && retry && exclusive !== undefined;
  if (!isWhole || hasError(problems)) return { ...broken, id };
  const action: OperatorAction = {
    name,
    version,
    status,
    source,
    file,
    ...declared,
    timeout,
    exclusive,
    undo,
    runner,
    description: written.description ?? firstParagraph(prose),
    capability: written.capability ?? name.replace(/\..*/, "").toLowerCase(),
    retry: { ...retry, max_delay: retry.max_delay ?? Math.max(retry.delay, 5 * MINUTE) },
    max_per_worker: written.max_per_worker ?? null,
  };
  return { ...location, id, action, yaml, problems };
}

function readUndo(yaml: Yaml, value: Json, types: Types): OperatorAction["undo"] {
  const written = yaml.read(undoSchema, ["undo"], typeof value === "string" ? { action: value } : value);
  if (!written) return null;
  checkTemplates(yaml, ["undo", "with"], written.with, types);
  const { name, version } = readReference(written.action);
  return { action: name, version, with: written.with ?? null };
}
