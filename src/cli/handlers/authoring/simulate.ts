import type { Catalogue } from "../../../language/catalogue.ts";
import type { Instruction } from "../../../language/definition.ts";
import { unknownName } from "../../../language/definitions/messages.ts";
import { standInSchema } from "../../../language/definitions/typed-values.ts";
import { UserError } from "../../../language/errors.ts";
import type { EventEnvelope } from "../../../language/event.ts";
import { normaliseDelivery } from "../../../language/events/delivery.ts";
import { asDelivery, readJsonFile } from "../../../language/events/delivery-file.ts";
import { readEnvelope } from "../../../language/events/envelope.ts";
import { mapValues } from "../../../language/expressions/types.ts";
import { conform, type Path } from "../../../language/files/conform.ts";
import type { Ask } from "../../../language/instructions/reply.ts";
import { isJsonObject, type JsonObject } from "../../../language/json.ts";
import { combine, offlineInputs, rehearseEvent } from "../../../language/testing/rehearse.ts";
import { readWorkspace } from "../../../language/workspace.ts";
import { modelFor } from "../../../run/instructions/model.ts";
import { loadSettings, type Settings } from "../../../settings.ts";
import { readContext } from "../../drafts.ts";
import { type JsonOption, note, print } from "../../output.ts";
import { describeProblems, hasErrors } from "../../problems.ts";
import { describeRehearsal } from "../../rehearsal.ts";

interface Options extends JsonOption {
  definition?: string[];
  context?: string;
  askModel?: boolean;
}

export async function simulate(file: string, options: Options): Promise<void> {
  const settings = loadSettings();
  const workspace = readWorkspace(settings, options.definition);
  const catalogue = options.definition ? allActive(workspace.catalogue) : workspace.catalogue;
  if (workspace.problems.length > 0) note(`${describeProblems(workspace.problems)}\n`);
  if (hasErrors(workspace.problems)) process.exitCode = 1;

  const inputs = {
    ...offlineInputs(checkedContext(options.context, catalogue), "give its value with --context FILE"),
    tokensPerCall: settings.LLM_TOKENS_PER_CALL,
    ...(options.askModel && { askFor: (instruction: Instruction) => realModel(settings, instruction) }),
  };
  const { events, notes } = readEvents(file, catalogue);
  const parts = await Promise.all(
    events.map(async (event) => ({ event, rehearsal: await rehearseEvent(catalogue, event, inputs) })),
  );

  const { rules, tasks, resolves, steps, refusals, instructions } = combine(parts.map(({ rehearsal }) => rehearsal));
  if (instructions.some(({ error }) => error)) process.exitCode = 1;
  const data = {
    event: events[0] ?? null,
    rules,
    tasks,
    // These keys are there only when the three above do not say it all.
    ...(events.length > 1 && { events }),
    ...(resolves.length > 0 && { resolves }),
    ...(steps.length > tasks.length + resolves.length && { steps }),
    ...(refusals.length > 0 && { refusals }),
    ...(instructions.length > 0 && { instructions }),
  };
  if (options.json) for (const text of notes) note(text);
  print(options, data, () => {
    const sections = parts.map(({ event, rehearsal }) => {
      const body = describeRehearsal(rehearsal) || "No definition has this event type as a trigger.";
      return `${event.type} at ${event.timestamp}\n\n${body}`;
    });
    return [...notes, ...sections].join("\n\n");
  });
}

/** Each value is held to its source, as in a `test` fence. A file may also serve definitions that are not simulated. */
function checkedContext(file: string | undefined, { definitions }: Catalogue): JsonObject {
  const sources = [...definitions.values()].flatMap((one) =>
    [one, ...one.rules].flatMap((owner) => owner.context_sources),
  );
  return mapValues(readContext(file), (value, name) => {
    const named = sources.filter((source) => source.name === name);
    if (named.length === 0) {
      note(
        `${file}: ${unknownName(
          "context source",
          name,
          sources.map((source) => source.name),
        )}`,
      );
      return value;
    }
    const mistakes: string[] = [];
    const report = (_path: Path, message: string): number => mistakes.push(`${file}, in ${name}: ${message}`);
    const read = conform(standInSchema(named), value, { name, typedText: () => undefined, report });
    if (read.success && mistakes.length === 0) return read.data;
    throw new UserError(mistakes.join("\n"));
  });
}

function realModel(settings: Settings, instruction: Instruction): Ask {
  const model = modelFor(settings, instruction);
  if ("missing" in model)
    throw new UserError(`The instruction ${instruction.id} cannot be tried, as ${model.missing}.`);
  return (request) => model.ask(request);
}

function allActive(catalogue: Catalogue): Catalogue {
  const definitions = [...catalogue.definitions].map(
    ([id, definition]) => [id, { ...definition, status: "active" }] as const,
  );
  return { ...catalogue, definitions: new Map(definitions) };
}

function readEvents(file: string, { eventTypes }: Catalogue): { events: EventEnvelope[]; notes: string[] } {
  const value = readJsonFile(file);
  const delivery = asDelivery(value);
  if (!delivery && !(isJsonObject(value) && "type" in value)) {
    const forms =
      'a delivery file, {"headers": {…}, "body": "raw text"}, nor an envelope, {"type": …, "attributes": {…}}';
    throw new UserError(`${file} is neither ${forms}.`);
  }
  const read = delivery ? normaliseDelivery(delivery, eventTypes) : readEnvelope(value, eventTypes, { via: "local" });
  if ("envelope" in read) return { events: [read.envelope], notes: [] };
  if ("envelopes" in read) return { events: read.envelopes, notes: read.failures };
  // A ping, or a delivery that no event type takes, is an answer. The rest are mistakes in the file.
  if (!delivery || ![200, 422].includes(read.status)) process.exitCode = 1;
  return { events: [], notes: [`No event. ${read.reason}`] };
}
