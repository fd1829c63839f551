import { stringify } from "yaml";
import { readEventTypes } from "../../src/language/events/registry.ts";
import { fence, folderWith, markdown } from "./definitions.ts";

/** The event type `polled.INDEX`, for a list of things with an `id` and a `name`. */
export function polledType(keys: object, index = 0) {
  const mapping = {
    source: "upstream",
    for_each: "payload",
    identity: "item.id",
    attributes: { name: "item.name" },
    ...keys,
  };
  const head = { type: `polled.${index}`, publisher: "acme/upstream", attributes: { name: "string" } };
  return markdown(stringify(head), "Something new.\n", fence("mapping", stringify(mapping)));
}

export function polledTypes(...mappings: object[]) {
  const files = Object.fromEntries(mappings.map((keys, index) => [`${index}.md`, polledType(keys, index)]));
  const { eventTypes, problems } = readEventTypes([folderWith(files)]);
  return {
    eventTypes: new Map(eventTypes.map((one) => [one.type, one])),
    problems: problems.map(({ message }) => message),
  };
}
