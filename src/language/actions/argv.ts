/** A command's `argv`: read from its file, and filled in so that a value is one argument and never an option. */
import * as z from "zod";
import { isJsonObject, type Json, type JsonSchema } from "../../common/json.ts";
import { ExpressionError } from "../expressions/error.ts";
import type { Scope } from "../expressions/scope.ts";
import { textOf } from "../expressions/values.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { checkTemplate } from "../templates/check.ts";
import { isTemplate } from "../templates/template.ts";
import type { Argument, CommandRunner } from "./operator-action.ts";
import { checkTemplates, fillValue, type Types } from "./templates.ts";

const END_OF_OPTIONS = "--";
const CURE =
  'put "--" before it, give it to an option as in {--name: "{{ … }}"}, or set "reads_options: false" if the program has none';
/** Programs that would run the argument after this option as code. */
const INTERPRETERS: [program: RegExp, option: RegExp][] = [
  [/(^|\/)((ba|da|z|k|a|fi)?sh|python[\d.]*)$/, /^-[a-z]*c$/],
  [/(^|\/)(node|perl|ruby)$/, /^(-[ep]|--eval|--print)$/],
];

export function readArgv(
  yaml: Yaml,
  written: { argv: Json[]; reads_options: boolean },
  input: JsonSchema,
  types: Types,
): CommandRunner["argv"] {
  const at = (index: number): Path => ["command", "argv", index];
  const [program, ...rest] = written.argv.map(
    (item, index) =>
      yaml.read<Argument>(isJsonObject(item) ? z.record(z.string(), z.string()) : z.string(), at(index), item) ?? "",
  );
  if (typeof program !== "string" || isTemplate(program) || !/^([^\s]+|\.{0,2}\/.*)$/.test(program)) {
    yaml.report(at(0), 'there is no shell: "argv" is a list of the program, with no {{ }}, and then each argument');
    return [""];
  }

  const runsCode = (option: Argument | undefined): boolean =>
    INTERPRETERS.some(([name, flag]) => name.test(program) && typeof option === "string" && flag.test(option));
  for (const [index, item] of rest.entries()) {
    const path = at(index + 1);
    // The arguments of a process are there for every user of the machine to read.
    const { secrets: _, ...visible } = types;
    if (!checkTemplates(yaml, path, item, visible)) continue;
    const values: [Argument | undefined, string][] =
      typeof item === "string" ? [[rest[index - 1], item]] : Object.entries(item);
    if (values.some(([option, value]) => runsCode(option) && isTemplate(value))) {
      yaml.report(path, `${program} would run this value as code; pass it as a further argument, or in "env"`);
    } else if (typeof item !== "string") {
      for (const option of Object.keys(item).filter((name) => !/^--?\w[\w.-]*$/.test(name))) {
        yaml.report([...path, option], `"${option}" is not an option such as --name or -n; put a {{ }} in quotes`);
      }
    } else if (
      written.reads_options &&
      !rest.slice(0, index).includes(END_OF_OPTIONS) &&
      isFree(item, input, visible)
    ) {
      yaml.report(path, `a value such as --help would be taken for an option here; ${CURE}`);
    }
  }
  return [program, ...rest];
}

/** Whether the argument starts with input that the schema does not narrow. What it narrows is checked in the run. */
function isFree(item: string, input: JsonSchema, variables: Types): boolean {
  const [hole, name = ""] = /^\{\{\s*input\.(\w+)\s*\}\}/.exec(item) ?? [];
  if (!hole) return item.startsWith("{{") && /\binput\b/.test(item);
  const property = Object(Object(input.properties)[name]);
  const { enum: choices, pattern } = property.items ?? property;
  return !choices && !pattern && !["int", "double", "bool"].includes(checkTemplate(hole, { variables }).type.kind);
}

export function fillArgv({ argv: [program, ...rest], reads_options }: CommandRunner, scope: Scope): string[] {
  const filled = rest.flatMap((item, index) => {
    if (typeof item !== "string") {
      return Object.entries(item).flatMap(([option, value]) => withOption(option, fillValue(value, scope)));
    }
    const values = [fillValue(item, scope)].flat().map(textOf);
    const exposed = reads_options && item.startsWith("{{") && !rest.slice(0, index).includes(END_OF_OPTIONS);
    if (exposed && values.some((value) => value.startsWith("-"))) {
      throw new ExpressionError(`${item} starts with a dash, and would be taken for an option; ${CURE}`);
    }
    return values;
  });
  return [program, ...filled];
}

function withOption(option: string, given: Json): string[] {
  return [given].flat().flatMap((value) => {
    if (value === null || value === false) return [];
    if (value === true) return [option];
    return option.startsWith("--") ? [`${option}=${textOf(value)}`] : [option, textOf(value)];
  });
}
