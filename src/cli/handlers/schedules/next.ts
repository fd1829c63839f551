import { UserError } from "../../../common/errors.ts";
import { suggestion } from "../../../common/nearest.ts";
import { loadSettings } from "../../../config/settings.ts";
import { describeTime, describeTrigger } from "../../../language/calendar/describe.ts";
import { formatInstant, readInstant } from "../../../language/calendar/instant.ts";
import { requireTimeTrigger } from "../../../language/calendar/occurrences.ts";
import type { ActivityDefinition } from "../../../language/definition.ts";
import { readWorkspace } from "../../../language/workspace.ts";
import { comingOccurrences } from "../../../operations/coming.ts";
import { type JsonOption, print, table } from "../../output.ts";

export function next(id: string, options: JsonOption & { from?: string; count: number }): void {
  const definition = readDefinition(id);
  const trigger = requireTimeTrigger(definition);
  const zone = trigger.timezone;
  const from = options.from === undefined ? Date.now() : readInstant(options.from, zone);
  const coming = comingOccurrences(trigger, from, options.count);

  const instants = coming.map(({ at }) => formatInstant(at));
  const rows = coming.map(({ at, nominal }) => [
    describeTime(at, zone),
    formatInstant(at),
    at === nominal ? "" : `moved from ${describeTime(nominal, zone)}`,
  ]);
  const heading = `${definition.id}: ${describeTrigger(trigger)}`;
  const caveat =
    definition.status === "active" ? "" : `\nIts status is ${definition.status}, so none of these will run.`;
  const none = `No occurrence is left after ${formatInstant(from)}.`;
  const list = rows.length > 0 ? table(["local time", "UTC", ""], rows) : none;
  print(options, instants, () => `${heading}${caveat}\n\n${list}`);
}

function readDefinition(id: string): ActivityDefinition {
  const { catalogue, files } = readWorkspace(loadSettings());
  const definition = catalogue.definitions.get(id);
  if (definition) return definition;
  const error = files.find((file) => file.id === id)?.problems.find(({ severity }) => severity === "error");
  if (error) throw new UserError(`${id} has a mistake. ${error.file}:${error.line}: ${error.message}`);
  const hint =
    suggestion(id, catalogue.definitions.keys()) || ". `activity-core check` shows files that cannot be read.";
  throw new UserError(`There is no definition ${id}${hint}`, "not_found");
}
