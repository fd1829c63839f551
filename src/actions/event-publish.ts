import { isJsonObject, type JsonObject } from "../common/json.ts";
import { StepFailure } from "../engine/step-errors.ts";
import { unknownName } from "../language/definitions/messages.ts";
import { readEnvelope } from "../language/events/envelope.ts";
import { own } from "../language/expressions/types.ts";
import type { Path } from "../language/files/yaml.ts";
import { holdsTemplate, isLiteral, isTemplate } from "../language/templates/template.ts";
import { type CheckedFile, defineAction } from "./action.ts";
import { text } from "./shared/inputs.ts";

export const eventPublish = defineAction({
  name: "event.publish",
  description: "Publishes an event, which other definitions can follow.",
  input: { type: text("An event type."), attributes: { type: "object", description: "Its attributes." } },
  required: ["type"],
  output: { event_id: { type: "string" } },
  repositories: [],
  counts: "alone",
  check,
  async perform({ services, attempt, input, publish }) {
    const { eventTypes } = await services.catalogues.latest();
    const read = readEnvelope(input, eventTypes, { via: "api", id: attempt.step.id });
    if ("reason" in read) throw new StepFailure(read.reason);
    return { outcome: "published", output: { event_id: read.envelope.id }, commit: (tx) => publish(tx, read.envelope) };
  },
});

function check(input: JsonObject, path: Path, { yaml, eventTypes, readAs }: CheckedFile): void {
  const { type, attributes } = input;
  if (!isLiteral(type)) return;
  const known = eventTypes.get(type)?.attributes;
  if (!known) {
    yaml.report([...path, "type"], unknownName("event type", type, eventTypes.keys()));
    return;
  }
  const read = readEnvelope({ type }, eventTypes, { via: "api" });
  if ("reason" in read && read.status === 403) {
    yaml.report([...path, "type"], `${read.reason} Publish a type of your own, from a file in event-types/`);
    return;
  }
  if (isTemplate(attributes)) return;
  const given = Object.keys(attributes ?? {});
  for (const name of given.filter((name) => !Object.hasOwn(known, name))) {
    yaml.report([...path, "attributes", name], unknownName("attribute", name, Object.keys(known)));
  }
  for (const [name, value] of Object.entries(isJsonObject(attributes) ? attributes : {})) {
    const declared = own(known, name)?.type;
    if (!declared || value === null || holdsTemplate(value)) continue;
    Object(attributes)[name] = readAs(declared, [...path, "attributes", name], value);
  }
  const missing = Object.keys(known).filter((name) => !known[name]?.optional && !given.includes(name));
  if (missing.length > 0)
    yaml.report([...path, "attributes"], `${type} also needs the attributes ${missing.join(", ")}`);
}
