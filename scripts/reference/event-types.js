// The built-in event types, from the files in event-types/.
import { groupBy } from "../../src/common/group-by.ts";
import { KINDS } from "../../src/trackers/registry.ts";
import { builtInTypes } from "../../test/support/deliveries.ts";
import { code, paragraphs, table, typeName } from "./markdown.js";

const COMMON = ["forge", "repo_full_name", "owner", "private", "sender"];
const FORGES = KINDS.filter(({ forge }) => forge).map(({ name }) => name);

const forgeOf = ({ type }) => FORGES.find((forge) => type.startsWith(`${forge}.`));
const nameOf = (eventType) => (forgeOf(eventType) ? eventType.type.replace(/^\w+/, "forge") : eventType.type);
const link = (text, { type }) => `[${text}](../../event-types/${type}.md)`;
const lastWord = ({ type }) => type.split(".").at(-1);

function attributeTable(types, wanted) {
  const attributes = new Map(types.flatMap((type) => Object.entries(type.attributes)));
  const rows = [...attributes]
    .filter(([name]) => wanted(name))
    .map(([name, { type, description }]) => {
      const holders = types.filter((each) => name in each.attributes);
      const only = holders.length < types.length ? ` (only ${holders.map(lastWord).join(", ")})` : "";
      return [code(name), code(typeName(type)), description + only];
    });
  return rows.length > 0 && table(["Attribute", "Type", "Meaning"], rows);
}

/** A forge's types are listed once, with a link to each twin. */
function listItem(twins) {
  const main = twins.find((each) => forgeOf(each) === "github") ?? twins[0];
  if (!forgeOf(main)) return `- ${link(code(main.type), main)}: ${main.description}`;
  return `- ${code(nameOf(main))} (${twins.map((each) => link(forgeOf(each), each)).join(", ")}): ${main.description}`;
}

/** Types that differ only in their last word share a table. */
function families(ofForges) {
  const wanted = [...builtInTypes.values()].filter((type) => Boolean(forgeOf(type)) === ofForges);
  const byFamily = groupBy([...groupBy(wanted, nameOf).values()], ([first]) =>
    nameOf(first)
      .replace(/^forge\./, "")
      .replace(/\.\w+$/, ""),
  );
  return paragraphs(
    [...byFamily]
      .sort(([a], [b]) => a.localeCompare(b))
      .flatMap(([name, members]) => [
        `### ${name}`,
        members.map(listItem).join("\n"),
        attributeTable(
          members.map(([first]) => first),
          (attribute) => !(ofForges && COMMON.includes(attribute)),
        ),
      ]),
  );
}

export const eventTypeRegions = {
  "forge events": () =>
    paragraphs([attributeTable([builtInTypes.get("gitea.push")], (name) => COMMON.includes(name)), families(true)]),
  "other events": () => families(false),
};
