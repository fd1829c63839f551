import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { groupBy } from "../../../src/common/group-by.ts";
import { packagePath } from "../../../src/common/package-root.ts";
import { KINDS } from "../../../src/trackers/registry.ts";
import { builtInTypes, eventsOf, typesWith } from "../../support/deliveries.ts";

const PAGE = packagePath("docs/reference/events.md");
const HEADING = "## Attribute reference\n";
const COMMON = ["forge", "repo_full_name", "owner", "private", "sender"];
const page = readFileSync(PAGE, "utf8");

const typeName = ({ kind, of }) => (of ? `${kind}<${typeName(of)}>` : kind);
const table = (head, rows) => [head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");
const FORGES = KINDS.filter(({ forge }) => forge).map(({ name }) => name);
const forgeOf = ({ type }) => FORGES.find((forge) => type.startsWith(`${forge}.`));
const nameOf = (eventType) => (forgeOf(eventType) ? eventType.type.replace(/^\w+/, "forge") : eventType.type);
const link = (text, { type }) => `[${text}](../../event-types/${type}.md)`;
const lastWord = ({ type }) => type.split(".").at(-1);

function attributeRows(types, wanted) {
  const attributes = new Map(types.flatMap((type) => Object.entries(type.attributes)));
  return [...attributes]
    .filter(([name]) => wanted(name))
    .map(([name, { type, description }]) => {
      const holders = types.filter((each) => name in each.attributes);
      const only = holders.length < types.length ? ` (only ${holders.map(lastWord).join(", ")})` : "";
      return [`\`${name}\``, `\`${typeName(type)}\``, description + only];
    });
}

/** A forge's types are listed once, with a link to each twin. */
function listItem(twins) {
  const main = twins.find((each) => forgeOf(each) === "github") ?? twins[0];
  if (!forgeOf(main)) return `- ${link(`\`${main.type}\``, main)}: ${main.description}`;
  return `- \`${nameOf(main)}\` (${twins.map((each) => link(forgeOf(each), each)).join(", ")}): ${main.description}`;
}

/** Types that differ only in their last word share a table. */
function reference() {
  const twins = [...groupBy([...builtInTypes.values()], nameOf).values()];
  const families = groupBy(twins, ([first]) =>
    nameOf(first)
      .replace(/^forge\./, "")
      .replace(/\.\w+$/, ""),
  );
  const head = ["Attribute", "Type", "Meaning"];
  const sections = [...families].flatMap(([name, members]) => {
    const types = members.map(([first]) => first);
    const rows = attributeRows(types, (attribute) => !(types.every(forgeOf) && COMMON.includes(attribute)));
    return [`### ${name}`, members.map(listItem).join("\n"), table(head, rows)];
  });
  return [
    "Made from the files in `event-types/`, which also hold each type's notes. A forge's types are named for its kind, as in\n" +
      "`gitea.push` and `github.push`, and such twins have the same attributes. All types of the forges have these:",
    table(
      head,
      attributeRows([builtInTypes.get("gitea.push")], (name) => COMMON.includes(name)),
    ),
    ...sections,
  ].join("\n\n");
}

test("the attribute reference is current (vitest --update writes it)", async () => {
  await expect(`${page.slice(0, page.indexOf(HEADING))}${HEADING}\n${reference()}\n`).toMatchFileSnapshot(PAGE);
});

test("the example's event type takes the example's request", () => {
  const types = typesWith(/````markdown\n(.*?)````/s.exec(page)[1]);
  const body = /-d '(\{"deployments".*)'/.exec(page)[1];
  expect(eventsOf({ source: "deployer", headers: {}, body }, types)).toMatchObject([
    { timestamp: "2027-01-04T09:00:00Z", attributes: { service: "api", ok: true, hosts: [] } },
  ]);
});
