/** From `policy.yaml` to a Policy, with every problem that one pass can find. */

import { lstatSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import * as z from "zod";
import { nearest } from "../../common/nearest.ts";
import { allActions } from "../actions/find.ts";
import { OWN_SOURCE, type Vocabulary } from "../catalogue.ts";
import { unknownName } from "../definitions/messages.ts";
import { anyJson, filled, text, trackerGlobs } from "../definitions/schema.ts";
import { checkTrackersOfGlobs } from "../definitions/tracker-names.ts";
import { realPath, shownPath } from "../files/paths.ts";
import { readBytes, readLines } from "../files/text.ts";
import { unsavedBytes } from "../files/unsaved.ts";
import { parseYaml, type Yaml } from "../files/yaml.ts";
import { ParseError, type Problem } from "../problem.ts";
import { isAmong } from "./globs.ts";
import { APPROVALS, grantOf, POLICY_FILE, type Policy } from "./policy.ts";

/** A source that an entry may name. A folder may be spelled in any way that leads to its `path`. */
interface KnownSource {
  name: string;
  path?: string;
}

export interface PolicyReading {
  /** Undefined when there is no file. One with an error gives a policy that has a `fault`. */
  policy: Policy | undefined;
  problems: Problem[];
  /** The names of the sources that it was read for. */
  sources: string[];
}

/** A file with one of these names is an error. If it were ignored, its author would trust limits that do not apply. */
const MISNAMED = ["policy.yml", "Policy.yaml", "policy.YAML", "POLICY.yaml", "policy.yaml.txt"];
export const POLICY_NAMES = [POLICY_FILE, ...MISNAMED];

const nameGlobs = z.array(text.regex(/^[\w.*-]+$/, 'write a name without a version, or a glob such as "issue.*"'));
const connectionGlobs = z.array(
  text.regex(/^!?[\w*-]+$/, 'write the NAME of CONNECTION_<NAME>_URL, or a glob such as "*"'),
);
const cap = z.int().min(1);

const policySchema = z.strictObject({
  sources: z
    .record(z.string(), anyJson)
    .describe("What each source of definitions may do, by a folder's path or a repository's name."),
});

/** What the definitions of one source may do. The lists are globs. */
export type Grant = Required<z.output<typeof grantSchema>>;

export const grantSchema = z.strictObject({
  read: filled(trackerGlobs).optional().describe("Repositories whose events and context it sees."),
  write: filled(trackerGlobs).optional().describe("Repositories whose issues it may change."),
  actions: filled(nameGlobs)
    .optional()
    .describe(
      "Actions that it may use. A `task` is `issue.create`, or `issue.upsert` with a key, and a `resolve` is `issue.resolve`.",
    ),
  run_definitions: filled(nameGlobs)
    .optional()
    .describe("Other sources' definitions that `definition.run` may start. They act with their own rights."),
  connections: filled(connectionGlobs).optional().describe("The connections that its context sources may use."),
  private_to_public: filled(trackerGlobs)
    .optional()
    .describe("Public repositories that may get what was read from private ones."),
  approval: filled(z.enum(APPROVALS)).optional().describe("The least approval that its definitions have."),
  max_tasks_per_run: filled(cap).optional().describe("The most that `governance.max_tasks_per_run` can be."),
  max_tasks_per_hour: filled(cap).optional().describe("The most that `governance.max_tasks_per_hour` can be."),
});

export function readPolicy(
  root: string,
  sources: KnownSource[],
  { actions, trackers }: Pick<Vocabulary, "actions" | "trackers">,
): PolicyReading {
  const name = POLICY_NAMES.find(
    (one) => lstatSync(join(root, one), { throwIfNoEntry: false }) ?? unsavedBytes(join(root, one)),
  );
  const names = sources.map((source) => source.name);
  if (!name) return { policy: undefined, problems: [], sources: names };
  const file = shownPath(join(root, name));
  const problems: Problem[] = [];
  let entries: Policy["sources"] = {};
  try {
    if (name !== POLICY_FILE) throw new ParseError(file, 1, `the policy is read from ${POLICY_FILE}; rename this file`);
    const yaml = parseYaml({ file, line: 1, indent: 0, text: readLines(file, readBytes(file)).join("\n") }, problems);
    if (yaml) entries = readEntries(yaml, root, sources, allActions({ actions }), trackers);
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    problems.push(error.toProblem());
  }
  const error = problems.sort((a, b) => a.line - b.line).find(({ severity }) => severity === "error");
  const fault = error ? `line ${error.line}: ${error.message}` : null;
  return { policy: { sources: fault ? {} : entries, fault }, problems, sources: names };
}

function readEntries(
  yaml: Yaml,
  root: string,
  sources: KnownSource[],
  signatures: Vocabulary["actions"],
  trackers: Vocabulary["trackers"],
): Policy["sources"] {
  if (yaml.value === null) {
    yaml.report([], 'this file is empty; for the defaults, write "sources: {}"');
    return {};
  }
  yaml.expect(["sources"], { keys: () => sources });
  const actions = signatures.map(({ name }) => name);
  const entries = new Map<string, Grant>();
  const unknown: string[] = [];
  for (const [key, value] of Object.entries(yaml.read(policySchema)?.sources ?? {})) {
    const path = ["sources", key];
    const folder = realPath(resolve(root, key));
    const known =
      sources.find(({ name }) => name === key) ?? sources.find(({ path }) => path && realPath(path) === folder);
    if (!known) unknown.push(key);
    // An entry for an unknown source is kept: its definitions may still be stored until a sync prunes them.
    const name = known?.name ?? key;
    if (entries.has(name)) yaml.report(path, `${name} has an entry already; make one of the two`);
    if (value === null) yaml.report(path, "nothing follows this source; indent its keys under it, or remove it");

    yaml.expect([...path, "actions"], { names: () => signatures });
    const written = yaml.read(grantSchema, path, value ?? {}) ?? {};
    for (const [index, glob] of (written.actions ?? []).entries()) {
      if (actions.some((action) => isAmong(action, [glob]))) continue;
      yaml.report([...path, "actions", index], unknownName("action", glob, actions), { severity: "warning" });
    }
    for (const list of ["read", "write", "private_to_public"] as const) {
      checkTrackersOfGlobs(yaml, [...path, list], written[list] ?? null, trackers);
    }
    // Running another source's definition would be a way around the entry, so that is never a default.
    entries.set(name, { ...grantOf(name), run_definitions: [], ...written });
  }

  const names = sources.map(({ name }) => name);
  const unlisted = names.filter((name) => !entries.has(name));
  for (const key of unknown) {
    // A misspelled name would leave the source that was meant without its limits, so a likely one is an error.
    const spelled = isAbsolute(key) || key.startsWith(".") ? key : `./${key}`;
    const mayBeTypo = unlisted.some((name) => name !== OWN_SOURCE) || nearest(spelled, unlisted) !== null;
    const severity = mayBeTypo ? "error" : "warning";
    yaml.report(["sources", key], unknownName("source of definitions", key, names), { severity });
  }
  return Object.fromEntries(entries);
}
