/** Reads a file of `NAME=value` lines. dotenv passes over what it cannot read, so it is given one setting at a time. */
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { parse } from "dotenv";
import { messageOf, UserError } from "../common/errors.ts";
import { readAtMost } from "../common/read-file.ts";

/** A line that is neither blank nor a comment, with the further lines of a value in quotes. */
const SETTING =
  /^[^\S\n]*(?=[^\s#])(?<head>[^\n=:]*[=:]?)(?<quoted>[^\S\n]*(?:"[^"]*"|'[^']*'|`[^`]*`))?(?<rest>[^\n]*)/gm;

/** A message never repeats a value, which may be a secret. */
export function readEnvFile(file: string): Record<string, string> {
  const text = textOf(file).replace(/\r\n?/g, "\n");
  const variables: Record<string, string> = {};
  for (const { 0: setting, index, groups = {} } of text.matchAll(SETTING)) {
    const [name, value = ""] = Object.entries(parse(setting))[0] ?? [];
    const mistake = mistakeIn(name, groups);
    if (mistake || !name) {
      const line = text.slice(0, index).split("\n").length;
      throw new UserError(`Cannot read the settings in ${file}, line ${line}: ${mistake}`, "invalid");
    }
    // dotenv takes the \r of "C:\certs\root.pem" for a carriage return.
    variables[name] = value.replaceAll("\r", "\\r");
  }
  return variables;
}

function mistakeIn(name: string | undefined, { head = "", quoted = "", rest = "" }: Record<string, string>): string {
  const value = quoted || rest.replace(/#.*/, "");
  if (/[\0\ufffd]/.test(head + value)) return "this is not UTF-8 text. Save the file as UTF-8.";
  if (!name || !head.includes(name)) return "write NAME=value, or begin a comment with #.";
  if (quoted) {
    if (/^\s*(#|$)/.test(rest)) return "";
    return `the value of ${name} goes on after its closing quote. Put a value that holds " between ' and '.`;
  }
  if (/^\s*["'`]/.test(value)) return `the value of ${name} has no closing quote.`;
  if (/^\s*[“”„‘’]/.test(value)) return `the value of ${name} begins with a curly quote. Use " or '.`;
  // A shell and systemd keep such a #, and dotenv drops the rest of the value.
  if (/^[^#]*(?<!\s)#\S/.test(rest)) {
    return `the value of ${name} has a #. Put the value in quotes, or a space before a comment.`;
  }
  return "";
}

/** Empty when there is no such file. */
export function textOf(file: string): string {
  try {
    return legacyHookDecode(readAtMost(file));
  } catch (error) {
    // A folder named .env is often Python's virtual environment.
    if (["ENOENT", "EISDIR"].includes(Object(error).code)) return "";
    throw new UserError(`Cannot read the settings in ${file}: ${messageOf(error)}`, "invalid");
  }
}
