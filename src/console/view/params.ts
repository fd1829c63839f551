/** A control for each param of a definition, and the way back from the form to params. */
import { isJsonObject, type Json, type JsonObject, type JsonSchema, writeJson } from "../../common/json.ts";
import { readAs } from "../../language/manual/params.ts";
import { field, textArea } from "./fields.ts";
import { type Content, type Html, html } from "./html.ts";
import type { Fields } from "./links.ts";
import { code } from "./parts.ts";

type Params = Record<string, JsonSchema>;

/** A text that may be longer gets several lines. */
const ONE_LINE = 200;

/** One kind of control. `name` is its field's. */
interface Control {
  /** The fields that show this value. */
  show(name: string, value: Json): Fields;
  draw(attributes: Html, name: string, fields: Fields): Content;
  /** Undefined leaves the param to its default. Text is read as the param's type later, as on the command line. */
  read(name: string, fields: Fields): Json | undefined;
  hint?: string;
}

function textOf(value: Json): string {
  return typeof value === "string" ? value : writeJson(value);
}

function controlFor(schema: JsonSchema): Control {
  const { type, enum: choices, default: fallback, maxLength } = schema;
  const items: JsonSchema = isJsonObject(schema.items) ? schema.items : {};
  const isRequired = fallback === undefined;
  if (Array.isArray(choices)) return select(choices.map(textOf), isRequired);
  // An unticked box would answer for somebody who has overlooked it.
  if (type === "boolean") return isRequired ? select(["yes", "no"], true) : CHECKBOX;
  if (type === "array" && Array.isArray(items.enum)) return checkboxes(items.enum);
  if (type === "array" && items.type !== "object" && items.type !== "array") return lines(items);
  if (type === "array" || type === "object") return { ...AREA, hint: "As JSON." };
  if (type !== "string") return input(html`type="number" step="any"`);
  const control = String(fallback).includes("\n") || Number(maxLength) > ONE_LINE ? AREA : input(html`type="text"`);
  // Whoever deletes a default wants the empty text.
  return isRequired ? control : { ...control, read: (name, fields) => fields[name] ?? "" };
}

const AREA: Control = {
  show: (name, value) => ({ [name]: textOf(value) }),
  draw: (own, name, fields) => textArea(own, fields[name], 3),
  read: (name, fields) => fields[name],
};

function input(type: Html): Control {
  return { ...AREA, draw: (own, name, fields) => html`<input ${own} ${type} value="${fields[name]}">` };
}

const CHECKBOX: Control = {
  show: (name, value) => (value ? { [name]: "true" } : {}),
  draw: (own, name, fields) => html`<input ${own} type="checkbox" value="true"${fields[name] && html` checked`}>`,
  read: (name, fields) => fields[name] !== undefined,
};

function select(choices: string[], isRequired: boolean): Control {
  const canBeEmpty = choices.includes("");
  return {
    ...AREA,
    draw: (own, name, fields) =>
      html`<select ${own}>${isRequired && !canBeEmpty && html`<option value="">Choose…</option>`}${choices.map(
        (choice) =>
          html`<option value="${choice}"${choice === (fields[name] ?? "") && html` selected`}>${choice}</option>`,
      )}</select>`,
    read: (name, fields) => fields[name] ?? (canBeEmpty ? "" : undefined),
  };
}

function checkboxes(choices: Json[]): Control {
  const nameOf = (name: string, choice: Json): string => `${name}.${writeJson(choice).replace(/^"|"$/g, "")}`;
  return {
    show: (name, value) => Object.fromEntries([value].flat().map((choice) => [nameOf(name, choice), "true"])),
    draw: (own, name, fields) =>
      html`<fieldset ${own} class="row">${choices.map((choice) => {
        const box = nameOf(name, choice);
        return html`<label>${CHECKBOX.draw(html`name="${box}"`, box, fields)} ${textOf(choice)}</label>`;
      })}</fieldset>`,
    read: (name, fields) => choices.filter((choice) => fields[nameOf(name, choice)]),
  };
}

function lines(items: JsonSchema): Control {
  function read(text: string): Json {
    if (!text.includes("\n") || text.startsWith("[")) return text;
    return text.split("\n").flatMap((line) => (line.trim() ? [readAs(items, line.trim())] : []));
  }
  return {
    ...AREA,
    show(name, value) {
      const text = [value].flat().map(textOf).join("\n");
      const readsBack = writeJson(readAs({ type: "array", items }, read(text))) === writeJson(value);
      return { [name]: readsBack ? text : writeJson(value) };
    },
    read: (name, fields) => read(fields[name]?.trim() ?? ""),
    hint: "One on each line, or all on one line with commas.",
  };
}

const BOUNDS = {
  minimum: "At least #.",
  exclusiveMinimum: "Above #.",
  maximum: "At most #.",
  exclusiveMaximum: "Below #.",
  multipleOf: "A multiple of #.",
  maxLength: "At most # characters.",
  minItems: "At least #.",
  maxItems: "At most #.",
};

function hintOf(schema: JsonSchema, control: Control): Content {
  const bounds = Object.entries(BOUNDS).flatMap(([key, text]) =>
    schema[key] === undefined ? [] : text.replace("#", String(schema[key])),
  );
  const rules = [control.hint, ...bounds].filter(Boolean).join(" ");
  return [schema.description !== undefined && html`<div>${String(schema.description)}</div>`, rules];
}

/** A problem that is about one param begins with its name. */
export function paramOf(problem: string, params: Params): string | undefined {
  const [name = ""] = problem.split(/[ .]/, 1);
  return Object.hasOwn(params, name) ? name : undefined;
}

/** With `sent`, the controls hold what was typed. Otherwise, and for a param that is new since, they hold the defaults. */
export function paramFields(params: Params, sent: Fields, problems: string[]): Content {
  const shown = shownIn(sent);
  const fields = Object.entries(params).map(([param, schema]) => {
    const [name, control] = [`param.${param}`, controlFor(schema)];
    const fallback = schema.default as Json | undefined;
    const values = shown.includes(param) ? sent : fallback === undefined ? {} : control.show(name, fallback);
    const label = schema.title === undefined ? param : [String(schema.title), " ", code(param)];
    // The description stands beside the field already.
    const errors = problems
      .filter((problem) => paramOf(problem, params) === param)
      .map((problem) => (problem.startsWith(`${param} is required:`) ? `${param} is required` : problem));
    const about = { name, label, hint: hintOf(schema, control), errors, required: fallback === undefined };
    return field(about, (own) => control.draw(own, name, values));
  });
  return [html`<input type="hidden" name="shown" value="${Object.keys(params).join(" ")}">`, fields];
}

/** A browser sends nothing for an unticked box, so the form also says which params it had. */
function shownIn(sent: Fields): string[] {
  return sent.shown?.split(" ") ?? [];
}

export function readParams(params: Params, sent: Fields): JsonObject {
  const shown = shownIn(sent);
  return Object.fromEntries(
    Object.entries(params).flatMap(([param, schema]) => {
      const value = shown.includes(param) ? controlFor(schema).read(`param.${param}`, sent) : undefined;
      return value === undefined ? [] : [[param, value]];
    }),
  );
}
