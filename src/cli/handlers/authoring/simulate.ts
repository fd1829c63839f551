import type { Catalogue } from "../../../language/catalogue.ts";
import { UserError } from "../../../language/errors.ts";
import type { EventEnvelope } from "../../../language/event.ts";
import { normaliseDelivery } from "../../../language/events/delivery.ts";
import { asDelivery, readJsonFile } from "../../../language/events/delivery-file.ts";
import { readEnvelope } from "../../../language/events/envelope.ts";
import { isJsonObject } from "../../../language/json.ts";
import { combine, offlineInputs, rehearseEvent } from "../../../language/testing/rehearse.ts";
import { readWorkspace } from "../../../language/workspace.ts";
import { loadSettings } from "../../../settings.ts";
import { readContext } from "../../drafts.ts";
import { type JsonOption, print, printable } from "../../output.ts";
import { describeProblems, hasErrors } from "../../problems.ts";
import { describeRehearsal } from "../../rehearsal.ts";

interface Options extends JsonOption {
  definition?: string[];
  context?: string;
}

export async function simulate(file: string, options: Options): Promise<void> {
  const workspace = readWorkspace(loadSettings(), options.definition);
  const catalogue = options.definition ? allActive(workspace.catalogue) : workspace.catalogue;
  if (workspace.problems.length > 0) console.error(printable(`${describeProblems(workspace.problems)}\n`));
  if (hasErrors(workspace.problems)) process.exitCode = 1;

  const inputs = offlineInputs(readContext(options.context), "give its value with --context FILE");
  const { events, notes } = readEvents(file, catalogue);
  const parts = await Promise.all(
    events.map(async (event) => ({ event, rehearsal: await rehearseEvent(catalogue, event, inputs) })),
  );

  const { rules, tasks, resolves, steps, refusals } = combine(parts.map(({ rehearsal }) => rehearsal));
  const data = {
    event: events[0] ?? null,
    rules,
    tasks,
    // These keys are there only when the three above do not say it all.
    ...(events.length > 1 && { events }),
    ...(resolves.length > 0 && { resolves }),
    ...(steps.length > tasks.length + resolves.length && { steps }),
    ...(refusals.length > 0 && { refusals }),
  };
  if (options.json) for (const note of notes) console.error(printable(note));
  print(options, data, () => {
    const sections = parts.map(({ event, rehearsal }) => {
      const body = describeRehearsal(rehearsal) || "No definition has this event type as a trigger.";
      return `${event.type} at ${event.timestamp}\n\n${body}`;
    });
    return [...notes, ...sections].join("\n\n");
  });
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
