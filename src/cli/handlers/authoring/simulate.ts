import { messageOf, UserError } from "../../../common/errors.ts";
import { isJsonObject } from "../../../common/json.ts";
import { readAtMost } from "../../../common/read-file.ts";
import { loadSettings, type Settings } from "../../../config/settings.ts";
import type { Catalogue } from "../../../language/catalogue.ts";
import type { Instruction } from "../../../language/definition.ts";
import type { EventEnvelope } from "../../../language/event.ts";
import { MAX_DELIVERY_BYTES, normaliseDelivery } from "../../../language/events/delivery.ts";
import { addressed, asDelivery, readJsonFile } from "../../../language/events/delivery-file.ts";
import { readEnvelope } from "../../../language/events/envelope.ts";
import { typeNames } from "../../../language/events/forge-types.ts";
import type { Ask } from "../../../language/instructions/reply.ts";
import { combine, offlineInputs } from "../../../language/testing/rehearse.ts";
import { allActive, type Cancel, checkStandIns, simulateEvent } from "../../../language/testing/simulate.ts";
import { readWorkspace } from "../../../language/workspace.ts";
import { kindOf } from "../../../trackers/registry.ts";
import { modelFor } from "../../../worker/instructions/model.ts";
import { readContext } from "../../drafts.ts";
import { type JsonOption, note, print } from "../../output.ts";
import { describeProblems, hasErrors } from "../../problems.ts";
import { describeRehearsal } from "../../rehearsal.ts";

interface Options extends JsonOption {
  definition?: string[];
  forge?: string;
  context?: string;
  source?: string;
  askModel?: boolean;
}

export async function simulate(file: string, options: Options): Promise<void> {
  const settings = loadSettings();
  const workspace = readWorkspace(settings, options.definition);
  const catalogue = options.definition ? allActive(workspace.catalogue) : workspace.catalogue;
  if (workspace.problems.length > 0) note(`${describeProblems(workspace.problems)}\n`);
  if (hasErrors(workspace.problems)) process.exitCode = 1;

  const context = checkStandIns(readContext(options.context), options.context ?? "", catalogue, note);
  const inputs = {
    ...offlineInputs(context, "give its value with --context FILE"),
    tokensPerCall: settings.LLM_TOKENS_PER_CALL,
    ...(options.askModel && { askFor: (instruction: Instruction) => realModel(settings, instruction) }),
  };
  const { events, notes } = readEvents(file, options, catalogue);
  const parts = await Promise.all(events.map((event) => simulateEvent(catalogue, event, inputs)));

  const { rules, tasks, resolves, steps, refusals, instructions, waits } = combine(parts.map((one) => one.rehearsal));
  const cancels = parts.flatMap((one) => one.cancels);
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
    ...(waits.length > 0 && { waits }),
    ...(cancels.length > 0 && { cancels }),
  };
  if (options.json) for (const text of notes) note(text);
  print(options, data, () => {
    const sections = parts.map(({ event, rehearsal, cancels }) => {
      const lines = [...cancels.map(describeCancel), describeRehearsal(rehearsal)].filter(Boolean);
      const body = lines.join("\n") || "No definition has this event type as a trigger.";
      return `${event.type} at ${event.timestamp}\n\n${body}`;
    });
    return [...notes, ...sections].join("\n\n");
  });
}

function describeCancel({ definition, rule, key, reason }: Cancel): string {
  const effect = key === null ? `no wait: ${reason}` : `the wait under the key "${key}", if one is open`;
  return `${definition} / ${rule}: cancels ${effect}`;
}

function realModel(settings: Settings, instruction: Instruction): Ask {
  const model = modelFor(settings, instruction);
  if ("missing" in model)
    throw new UserError(`The instruction ${instruction.id} cannot be tried, as ${model.missing}.`);
  return (request) => model.ask(request);
}

function readBody(file: string): Buffer {
  try {
    return readAtMost(file, MAX_DELIVERY_BYTES);
  } catch (cause) {
    throw new UserError(`Cannot read ${file}: ${messageOf(cause)}`, "failed", { cause });
  }
}

/** With `source`, the file is only a body. */
function readEvents(
  file: string,
  { source, forge }: Options,
  { eventTypes, trackers }: Catalogue,
): { events: EventEnvelope[]; notes: string[] } {
  const value = source ? null : readJsonFile(file);
  const delivery = source ? { source, headers: {}, body: readBody(file) } : asDelivery(value);
  if (!delivery && !(isJsonObject(value) && "type" in value)) {
    const forms =
      'a delivery file, {"headers": {…}, "body": "raw text"}, nor an envelope, {"type": …, "attributes": {…}}';
    throw new UserError(`${file} is neither ${forms}.`);
  }
  const named = forge ?? Object(value).forge ?? Object(Object(value).attributes).forge;
  const kind = kindOf(named, trackers);
  const twins = typeNames(String(Object(value).type), eventTypes);
  const type = twins.find((twin) => twin.startsWith(`${kind?.name}.`)) ?? twins[0] ?? Object(value).type;
  const read = delivery
    ? normaliseDelivery(addressed(delivery, trackers, forge), eventTypes)
    : readEnvelope({ ...Object(value), type, ...(forge && { forge }) }, eventTypes, { via: "local" });
  if ("envelope" in read) {
    const canSend = kind ? eventTypes.get(type)?.mappings.some((one) => one.source === kind.name) : !trackers;
    if (read.envelope.forge && !canSend) throw new UserError(`No forge "${named}" sends ${type}.`, "invalid");
    return { events: [read.envelope], notes: [] };
  }
  if ("envelopes" in read) return { events: read.envelopes, notes: read.failures };
  // A ping, or a delivery that no event type takes, is an answer. The rest are mistakes in the file.
  if (!delivery || ![200, 422].includes(read.status)) process.exitCode = 1;
  return { events: [], notes: [`No event. ${read.reason}`] };
}
