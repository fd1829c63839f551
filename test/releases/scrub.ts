/** Takes out of a recording whatever belongs to the machine that made it. */
import { homedir, hostname, tmpdir, userInfo } from "node:os";
import { historyToJSON } from "@temporalio/common/proto-utils";
import { expect } from "vitest";
import { packagePath } from "../../src/common/package-root.ts";

/** Replaces each key of `standIns` with its value, and fails if a path, a name or a secret is left. */
export function createScrubber(standIns: Record<string, string>, secrets: string[]) {
  const forbidden = [
    packagePath(""),
    `${homedir()}/`,
    `${tmpdir()}/`,
    "127.0.0.1",
    `'${userInfo().username}'`,
    ...secrets,
  ];

  function text(given: string) {
    const clean = Object.entries(standIns)
      .reduce((rest, [own, standIn]) => rest.replaceAll(own, standIn), given)
      .replaceAll(new RegExp(`${hostname()}-\\d+-[0-9a-f]{4}`, "g"), "worker");
    expect([...forbidden, `${hostname()}-`, `@${hostname()}`].filter((one) => clean.includes(one))).toEqual([]);
    return clean;
  }

  function field(key: string, value: any) {
    if (key === "identity") return "worker";
    if (key === "stackTrace") return undefined;
    if (key === "taskQueue" && value.normalName) return { ...value, name: "sticky" };
    // Nothing reads a signal's input, and some are large.
    if (key === "workflowExecutionSignaledEventAttributes") return { ...value, input: undefined };
    if (key === "data" && typeof value === "string")
      return Buffer.from(text(Buffer.from(value, "base64").toString())).toString("base64");
    return value;
  }

  /** One event on each line. */
  function history(recorded: Parameters<typeof historyToJSON>[0]) {
    const events = JSON.parse(historyToJSON(recorded)).events.map((event) => JSON.stringify(event, field));
    return text(`{"events": [\n${events.join(",\n")}\n]}\n`);
  }

  /** Without comments, the dumping session's settings and psql's commands, so that any client can load it. */
  function dump(sql: string) {
    const lines = sql
      .split("\n")
      .filter((line) => !/^(--|SET |SELECT pg_catalog\.set_config|\\(un)?restrict )/.test(line));
    return `${text(lines.join("\n").replace(/;\n{2,}/g, ";\n")).trim()}\n`;
  }

  return { text, history, dump };
}
