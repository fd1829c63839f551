import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { packagePath } from "../../../src/package-root.ts";
import { builtInTypes, eventsOf, typesWith } from "../../support/deliveries.ts";

const PAGE = packagePath("docs/events.md");
const HEADING = "## Attribute reference\n";
const COMMON = ["repo_full_name", "owner", "private", "sender"];
const page = readFileSync(PAGE, "utf8");

const typeName = ({ kind, of }) => (of ? `${kind}<${typeName(of)}>` : kind);
const table = (head, rows) => [head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");
const isForge = ({ type }) => /^(gitea|github)\./.test(type);
const hasTwin = ({ type }) => type.startsWith("github.") && builtInTypes.has(type.replace("github.", "gitea."));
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

/** Types that differ only in their last word share a table, and so do the two forges. */
function reference() {
  const families = new Map();
  for (const eventType of [...builtInTypes.values()].filter((each) => !hasTwin(each))) {
    const name = eventType.type.replace(/^(gitea|github)\./, "").replace(/\.\w+$/, "");
    families.set(name, [...(families.get(name) ?? []), eventType]);
  }
  const head = ["Attribute", "Type", "Meaning"];
  const sections = [...families].flatMap(([name, types]) => [
    `### ${name}`,
    types.map(({ type, description }) => `- [\`${type}\`](../event-types/${type}.md): ${description}`).join("\n"),
    table(
      head,
      attributeRows(types, (attribute) => !(types.every(isForge) && COMMON.includes(attribute))),
    ),
  ]);
  return [
    "Made from the files in `event-types/`, which also hold each type's notes. Every `gitea.*` type has a `github.*` twin\n" +
      "with the same attributes. All types of both forges have these:",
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
