// The built-in actions, from their descriptors. A rule's `task` and `resolve` are the inputs of two of them.
import { BUILTIN_ACTIONS } from "../../src/actions/registry.ts";
import { FIELD_INPUTS, KEY_INPUTS, NUMBER_INPUTS, TRACKER_INPUTS } from "../../src/actions/shared/inputs.ts";
import { whileSchema } from "../../src/language/definitions/schema.ts";
import { code, codes, inWords, paragraphs, table, withChoices } from "./markdown.js";

const SHARED = { ...TRACKER_INPUTS, ...NUMBER_INPUTS };
const COUNTS = { alone: "Yes", "with its task": "With its task", never: "No" };
const ACTIONS = BUILTIN_ACTIONS.toSorted((a, b) => a.name.localeCompare(b.name));

const inputOf = (name) => ACTIONS.find((action) => action.name === name).input;
const TASK = { ...FIELD_INPUTS, ...TRACKER_INPUTS, ...KEY_INPUTS, ...inputOf("issue.upsert").properties };

function inputTable(title, properties, required = []) {
  const rows = Object.entries(properties).map(([name, schema]) => [
    code(name),
    required.includes(name) ? "required" : schema.default ? code(schema.default) : "",
    withChoices(schema.description, schema.enum),
  ]);
  return table([title, "Default", "Meaning"], rows);
}

function overview() {
  const rows = ACTIONS.map(({ name, counts, output, undo }) => [
    `[${code(name)}](#${name.replaceAll(".", "")})`,
    codes(Object.keys(output.properties)),
    COUNTS[counts],
    undo ?? "",
  ]);
  return table(["Action", "Output", "Counts against the caps", "Its undo"], rows);
}

/** Inputs that another table describes are only named. */
function section({ name, description, input: { properties, required } }) {
  const namesFrom = (known) =>
    Object.keys(properties).filter((key) => properties[key].description === known[key]?.description);
  const shared = namesFrom(SHARED);
  const ofTask = namesFrom(TASK).filter((key) => !shared.includes(key));
  const own = Object.entries(properties).filter(([key]) => ![...shared, ...ofTask].includes(key));
  const needed = ofTask.filter((key) => required.includes(key));
  const sentences = [
    description,
    shared.length > 0 && `It takes ${inWords(shared)}.`,
    ofTask.length > 0 && `Of the keys of a [task](definitions.md#task), it takes ${inWords(ofTask)}.`,
    needed.length > 0 && `It needs ${inWords(needed)}.`,
  ];
  return paragraphs([
    `### ${code(name)}`,
    sentences.filter(Boolean).join("\n"),
    own.length > 0 && inputTable("Input", Object.fromEntries(own), required),
  ]);
}

export const actionRegions = {
  task: () => inputTable("Key", { ...TASK, while: { description: whileSchema.description } }, ["title"]),
  resolve: () => inputTable("Key", inputOf("issue.resolve").properties, inputOf("issue.resolve").required),
  "shared inputs": () => inputTable("Input", SHARED),
  actions: () => paragraphs([overview(), ...ACTIONS.map(section)]),
};
