// The keys of the files that users write, and the settings, from their zod schemas.
import { SETTING_GROUPS } from "../../src/config/settings.ts";
import { pollSchema } from "../../src/event-sources/poll/kind.ts";
import * as action from "../../src/language/actions/schema.ts";
import { OWN_SOURCE } from "../../src/language/catalogue.ts";
import { paramSchema } from "../../src/language/definitions/params.ts";
import * as definition from "../../src/language/definitions/schema.ts";
import { expectSchema, laterSchema, testSchema } from "../../src/language/definitions/test-fence.ts";
import { timeTriggerIn } from "../../src/language/definitions/time-trigger.ts";
import { cancelOnSchema, waitSchema } from "../../src/language/definitions/wait.ts";
import { attributeSchema, typeSchema } from "../../src/language/events/event-type-file.ts";
import { fenceSchema } from "../../src/language/events/mapping-fence.ts";
import { grantOf } from "../../src/language/policy/policy.ts";
import { grantSchema } from "../../src/language/policy/policy-file.ts";
import { KINDS } from "../../src/trackers/registry.ts";
import { code, codes, table, withChoices } from "./markdown.js";

/** The schema inside all that makes it optional, or checks it beforehand. */
function core(schema) {
  const inner = schema.def.innerType ?? schema.def.out;
  return inner ? core(inner) : schema;
}

function defaultOf(schema) {
  if (!schema.safeParse(undefined).success) return "required";
  const value = schema.def.defaultValue ?? "";
  return value === "" || typeof value === "object" ? "" : code(value);
}

export function keyRow(name, schema, description = schema.description) {
  if (!description) throw new Error(`The key "${name}" needs a description.`);
  return [code(name), defaultOf(schema), withChoices(description, core(schema).enum && core(schema).options)];
}

function keyTable(shape, title = "Key") {
  const rows = Object.entries(shape).map(([name, schema]) => keyRow(name, schema));
  return table([title, "Default", "Meaning"], rows);
}

/** For a mapping that is too small for a table of its own. */
function under(parent, { shape }) {
  return Object.fromEntries(Object.entries(shape).map(([name, schema]) => [`${parent}.${name}`, schema]));
}

const timeTriggers = timeTriggerIn("UTC").options.map(({ shape }) => shape);
const isShared = (name) => name !== "type" && timeTriggers.every((shape) => name in shape);
const sharedTimeKeys = Object.fromEntries(Object.entries(timeTriggers[0]).filter(([name]) => isShared(name)));

function timeTriggerTable() {
  const rows = timeTriggers.map(({ type, ...keys }) => [
    code(type.value),
    type.description,
    Object.entries(keys)
      .filter(([name]) => !isShared(name))
      .map(([name, { description }]) => `${code(name)}: ${description}`)
      .join(" "),
  ]);
  return table(["`type`", "Meaning", "Its keys"], rows);
}

function granted(value) {
  if (value === Number.MAX_SAFE_INTEGER) return "no limit";
  const values = [value].flat();
  if (values.length === 0) return "none";
  return /^\*(\/\*)?$/.test(values[0]) ? "all" : codes(values);
}

function policyTable() {
  const grants = [OWN_SOURCE, "another"].map((source) => grantOf(source));
  const rows = Object.entries(grantSchema.shape).map(([name, schema]) => {
    const [key, , meaning] = keyRow(name, schema);
    return [key, meaning, ...grants.map((grant) => granted(grant[name]))];
  });
  return table(["Key", "Meaning", `Default for ${code(OWN_SOURCE)}`, "For other sources"], rows);
}

function trackerTable() {
  const rows = KINDS.map(({ name, variables, selectedBy = [] }) => [
    code(name),
    codes(Object.values(variables)),
    selectedBy.map((key) => code(variables[key])).join(" and "),
  ]);
  return table(["Tracker", "Variables", "Without `ISSUE_SINK`, it is selected by"], rows);
}

const { type: _, ...eventTriggerKeys } = definition.eventTriggerSchema.shape;

export const keyRegions = {
  frontmatter: () => keyTable(definition.frontmatterSchema.shape),
  "event trigger": () =>
    keyTable({
      ...eventTriggerKeys,
      ...under("debounce", definition.debounceSchema),
      ...under("throttle", definition.throttleSchema),
    }),
  governance: () => keyTable(definition.governanceSchema.shape),
  param: () => keyTable(paramSchema.shape),
  "param check": () => keyTable(definition.paramCheckSchema.shape),
  rule: () => keyTable(definition.ruleSchema.shape),
  step: () => keyTable(definition.stepSchema.shape),
  affinity: () => keyTable(definition.affinitySchema.shape),
  instruction: () => keyTable({ ...definition.instructionSchema.shape, ...under("allow", definition.allowSchema) }),
  test: () => keyTable(testSchema.shape),
  expect: () => keyTable(expectSchema.shape),
  later: () => keyTable(laterSchema.shape),
  wait: () => keyTable(waitSchema.shape),
  cancel_on: () => keyTable(cancelOnSchema.shape, "Key of a `cancel_on` entry"),
  "time triggers": timeTriggerTable,
  "time trigger keys": () =>
    keyTable({ ...sharedTimeKeys, ...under("days_off", core(sharedTimeKeys.days_off)) }, "Key of any of them"),
  "action file": () =>
    keyTable({
      ...action.actionSchema.shape,
      ...under("retry", action.retrySchema),
      ...under("undo", action.undoSchema),
    }),
  "http action": () => keyTable(action.httpSchema.shape),
  "command action": () => keyTable(action.commandSchema.shape),
  "function action": () => keyTable(action.functionSchema.shape),
  "event type": () => keyTable({ ...typeSchema.shape, ...under("attributes.NAME", attributeSchema) }),
  mapping: () => keyTable(fenceSchema.shape),
  poll: () => keyTable(pollSchema.shape, "Key of `poll`"),
  policy: policyTable,
  "tracker variables": trackerTable,
  ...Object.fromEntries(
    Object.entries(SETTING_GROUPS).map(([group, shape]) => [`settings of ${group}`, () => keyTable(shape, "Variable")]),
  ),
};
