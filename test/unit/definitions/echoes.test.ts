import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readWorkspace } from "../../../src/language/workspace.ts";
import { candidatesFor } from "../../../src/routing/route.ts";
import { folderWith, settingsAt } from "../../support/definitions.ts";
import { definitionFile } from "../../support/manual.ts";
import { event } from "../../support/planning.ts";

const OPENED = "gitea.issue.opened";
const on = (event_type: string, echoes = true) => ({ trigger: { type: "event", event_type, echoes } });
const read = (...files: object[]) => readWorkspace(settingsAt(folderWith(Object.assign({}, ...files))));
const task = { title: "T" };
const comment = { steps: [{ action: "issue.comment", with: { number: 1, body: "Hello" } }] };

test("an echo starts the other definitions whose trigger for its type asks for echoes", () => {
  const trigger = [on(OPENED, false).trigger, on("gitea.issue.closed").trigger];
  const { catalogue } = read(
    definitionFile("both", { ...on(OPENED), renamed_from: ["former"] }, comment),
    definitionFile("mixed", { trigger }, comment),
  );
  const writer = fc.constantFrom(undefined, "", "both", "former", "mixed", "third");
  const property = fc.property(writer, fc.constantFrom(OPENED, "gitea.issue.closed"), (written_by, type) => {
    const ids = candidatesFor(catalogue, event({}, { type, written_by })).map(({ id }) => id);
    const takers =
      type === OPENED
        ? { both: [undefined, "mixed", "third"], mixed: [undefined] }
        : { mixed: [undefined, "both", "former", "third"] };
    expect(ids).toEqual(Object.keys(takers).filter((id) => takers[id].includes(written_by)));
  });
  fc.assert(property, { seed: 1 });
  expect(catalogue.definitions.get("mixed").triggers[0]).not.toHaveProperty("echoes");
});

describe("check", () => {
  const warnings = (...files: object[]) =>
    read(...files).problems.map(({ severity, message }) => `${severity} ${message.split(". It")[0]}`);
  const opener = (id: string, rule = {}, head = {}) =>
    definitionFile(id, { ...on(OPENED), ...head }, { task, ...rule });

  test("warns once of definitions whose writes echo into each other", () => {
    expect(
      warnings(definitionFile("a", on(OPENED), comment), definitionFile("b", on("gitea.issue.commented"), { task })),
    ).toEqual([`warning this rule may start a loop: a → gitea.issue.commented → b → ${OPENED} → a`]);
  });

  test("follows a definition that another runs", () => {
    const call = { steps: [{ action: "definition.run", with: { id: "b" } }] };
    expect(
      warnings(definitionFile("a", on(OPENED), call), definitionFile("b", {}, { task: { ...task, repo: "acme/app" } })),
    ).toEqual([`warning this rule may start a loop: a → definition.run → b → ${OPENED} → a`]);
  });

  test("warns where a condition is not known to be false", () => {
    const labelled = { task: { ...task, labels: ["{{ event.author }}"] } };
    expect(warnings(opener("a", { condition: '"sev1" in event.labels' }), opener("b", labelled))).toHaveLength(1);
    expect(warnings(opener("a", { condition: "!has(event.author)" }), opener("b"))).toHaveLength(1);
  });

  test.each([
    ["one definition alone", {}],
    ["one without echoes", opener("b", {}, on(OPENED, false))],
    ["a draft", opener("b", {}, { status: "draft" })],
    ["a write of another kind", definitionFile("b", on(OPENED), comment)],
    ["a write to another forge", opener("b", { task: { ...task, tracker: "github" } })],
    ["a condition on a label that is not set", opener("b", { condition: '"sev1" in event.labels' })],
    [
      "a condition on another repository",
      opener("b", { condition: 'event.private && event.repo_full_name == "acme/app"' }),
    ],
  ])("sees no loop with %s", (_, file) => {
    expect(warnings(opener("a", { task: { ...task, repo: "acme/ops" } }), file)).toEqual([]);
  });
});
