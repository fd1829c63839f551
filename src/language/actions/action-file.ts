/** `actions/<name>.md` → an OperatorAction. */
import { basename } from "node:path";
import { MINUTE } from "../duration.ts";
import { firstParagraph, readDocument } from "../files/document.ts";
import { readBytes } from "../files/text.ts";
import { parseYaml, type Yaml } from "../files/yaml.ts";
import { INSTRUCTION_ACTION } from "../instructions/constants.ts";
import type { Json } from "../json.ts";
import { ParseError, type Problem } from "../problem.ts";
import { BUILTIN_ACTIONS } from "./builtin.ts";
import { readReference } from "./find.ts";
import { readIoSchema } from "./io-schema.ts";
import { actionId, type OperatorAction } from "./operator-action.ts";
import { readRunner } from "./runner.ts";
import { actionName, actionSchema, undoSchema } from "./schema.ts";
import { checkTemplates, runnerTypes, type Types, undoTypes } from "./templates.ts";

export interface ActionPlace extends Pick<OperatorAction, "source" | "file"> {
  /** Opens the file, and is shown in messages. */
  path: string;
}

export interface ActionFile extends ActionPlace {
  /** Null when the file has an error. */
  action: OperatorAction | null;
  /** The name and version that it claims, as far as they can be told. */
  id: string | null;
  /** For reporting what only other files show. */
  yaml: Yaml | null;
  problems: Problem[];
}

export function readActionFile(place: ActionPlace, bytes?: Uint8Array): ActionFile {
  try {
    const { frontmatter, prose, problems } = readDocument(place.path, bytes ?? readBytes(place.path), []);
    const yaml = parseYaml(frontmatter, problems);
    const { id = null, action = null } = yaml ? readFrontmatter(yaml, place, prose) : {};
    const sound = problems.every(({ severity }) => severity !== "error");
    return { ...place, id, action: sound ? action : null, yaml, problems };
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    return { ...place, id: null, action: null, yaml: null, problems: [error.toProblem()] };
  }
}

function readFrontmatter(
  yaml: Yaml,
  { source, file }: ActionPlace,
  prose: string,
): Partial<Pick<ActionFile, "id" | "action">> {
  const written = yaml.readKeys(actionSchema);
  if (!written) return {};
  const fromFileName = readReference(basename(file).replace(/\.\w+$/, ""));
  const name = written.name ?? yaml.read(actionName, ["name"], fromFileName.name) ?? "";
  const version = written.version ?? fromFileName.version ?? 1;
  // In any letter case, since a policy that grants one spelling grants them all.
  const kept = [INSTRUCTION_ACTION, ...BUILTIN_ACTIONS.map((action) => action.name)];
  if (/^issue\./i.test(name) || kept.includes(name.toLowerCase())) {
    yaml.report(["name"], `${name} is kept for the built-in actions; choose another name`);
  }

  const { status, timeout, retry, exclusive, secrets = [], variables = [] } = written;
  for (const both of secrets.filter((secret) => variables.includes(secret))) {
    yaml.report(["variables"], `${both} is among the secrets too; keep it in one list`);
  }
  const input = readIoSchema(yaml, "input", written.input ?? {});
  const declared = { input, output: readIoSchema(yaml, "output", written.output ?? {}), secrets, variables };
  const runner = readRunner(yaml, written, input, runnerTypes(declared));
  const undo = written.undo ? readUndo(yaml, written.undo, undoTypes(declared)) : null;

  const id = actionId({ name, version });
  if (!runner || !status || !timeout || !retry || exclusive === undefined) return { id };
  const action: OperatorAction = {
    ...{ name, version, status, source, file, ...declared, timeout, exclusive, undo, runner },
    description: written.description ?? firstParagraph(prose),
    capability: written.capability ?? name.replace(/\..*/, "").toLowerCase(),
    retry: { ...retry, max_delay: retry.max_delay ?? Math.max(retry.delay, 5 * MINUTE) },
    max_per_worker: written.max_per_worker ?? null,
  };
  return { id, action };
}

function readUndo(yaml: Yaml, value: Json, types: Types): OperatorAction["undo"] {
  const written = yaml.read(undoSchema, ["undo"], typeof value === "string" ? { action: value } : value);
  if (!written) return null;
  checkTemplates(yaml, ["undo", "with"], written.with, types);
  const { name, version } = readReference(written.action);
  return { action: name, version, with: written.with ?? null };
}
