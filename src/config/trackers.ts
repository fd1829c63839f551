/** The trackers that the settings describe: one for each kind, with the kind's name, and those that ISSUE_SINK names. */
import * as z from "zod";
import { suggestion } from "../common/nearest.ts";
import { FORGES } from "../language/events/sources.ts";
import type { SettingNames, Tracker, TrackerKind } from "../trackers/kind.ts";
import { isTrackerName, KIND_NAMES, KINDS, kindOf } from "../trackers/registry.ts";

type Variables = Readonly<Record<string, string>>;
type Described = Pick<Tracker, "name" | "kind" | "variables" | "values">;

export const httpUrl = z
  .url({ protocol: /^https?$/, error: "must be an http:// or https:// address" })
  .transform((url) => url.replace(/\/+$/, ""))
  .optional();

/** The kinds that a tracker with a name of the operator's can have. */
const CHOICES = KINDS.filter((kind) => !kind.onlyRecords).map(({ name }) => name);

/** `names` are those of ISSUE_SINK. Each mistake begins with the name of its variable. */
export function readTrackers(names: string[], given: Variables): { trackers: Described[]; mistakes: string[] } {
  const mistakes: string[] = [];
  const report = (variable: string, message: string): [] => {
    mistakes.push(`${variable}: ${message}`);
    return [];
  };

  function describe(name: string, kind: TrackerKind, variables: SettingNames): Described {
    const values = Object.fromEntries(Object.entries(variables).map(([key, variable]) => [key, given[variable]]));
    const url = httpUrl.safeParse(values.url);
    // The variable may be meant for another program.
    const isUnused = kind.selectedBy && chosenAmong([{ name, kind, variables, values }], names).length === 0;
    if (url.error && isUnused) return { name, kind, variables, values: {} };
    for (const { message } of url.error?.issues ?? []) report(variables.url ?? "", message);
    return { name, kind, variables, values: { ...values, url: url.data } };
  }

  const builtIn = KINDS.map((kind) => {
    for (const [key, variable] of Object.entries(variablesOf(kind.name, kind))) {
      if (given[variable]) report(variable, `the tracker ${kind.name} is built in. Set ${kind.variables[key]} instead`);
    }
    const variable = variableOf(kind.name, "KIND");
    if (given[variable] && given[variable].trim().toLowerCase() !== kind.name) {
      report(variable, `the name ${kind.name} is built in, and keeps its kind. Give your tracker another name`);
    }
    return describe(kind.name, kind, kind.variables);
  });

  const own = [...new Set(names)].filter((name) => !kindOf(name));
  const named = own.flatMap((name) => {
    const unusable = whyUnusable(name, own);
    if (unusable) return report("ISSUE_SINK", unusable);
    const variable = variableOf(name, "KIND");
    const written = given[variable]?.trim().toLowerCase();
    if (!written) {
      const cure = `For a tracker of that name, set ${variable} to one of ${CHOICES.join(", ")}`;
      return report(
        "ISSUE_SINK",
        `"${name}" is none of ${KIND_NAMES.join(", ")}${suggestion(name, KIND_NAMES) || "."} ${cure}`,
      );
    }
    const kind = kindOf(FORGES.get(written)?.source ?? written);
    if (!kind || kind.onlyRecords) return report(variable, `must be one of ${CHOICES.join(", ")}`);
    return describe(name, kind, variablesOf(name, kind));
  });
  return { trackers: [...builtIn, ...named], mistakes };
}

/** In the order of ISSUE_SINK, or else those that their own settings select. Empty when the settings choose none. */
export function chosenAmong<One extends Described>(trackers: One[], names: string[]): One[] {
  if (names.length === 0) return trackers.filter(({ kind, values }) => kind.selectedBy?.every((key) => values[key]));
  return [...new Set(names)].flatMap((name) => trackers.filter((tracker) => tracker.name === name));
}

function whyUnusable(name: string, all: string[]): string | null {
  if (!isTrackerName(name)) {
    return 'separate the names with commas. Each has at most 40 letters, digits, "-" and "_", and begins with a letter';
  }
  const owner = FORGES.get(name)?.source;
  if (owner) return `/webhooks/${name} belongs to the tracker ${owner}. Write ${owner}, or choose another name`;
  if (name === "postgres") return "`connect postgres` sets up tables, so no tracker can have that name";
  if (/[-_]previous$/.test(name)) return `"${name}" would take the variable of another's previous webhook secret`;
  const twin = all.find((other) => other < name && variableOf(other, "") === variableOf(name, ""));
  return twin ? `"${twin}" and "${name}" would have the same variables. Rename one` : null;
}

export function variableOf(name: string, setting: string): string {
  return `TRACKER_${name.toUpperCase().replaceAll("-", "_")}_${setting}`;
}

/** A kind's further setting keeps its name without the kind's: GITHUB_APP_ID becomes TRACKER_<NAME>_APP_ID. */
function variablesOf(name: string, kind: TrackerKind): SettingNames {
  const settingOf = (key: string, variable: string): string =>
    key === "url" || key === "token" ? key.toUpperCase() : variable.replace(`${kind.name.toUpperCase()}_`, "");
  return Object.fromEntries(
    Object.entries(kind.variables).map(([key, variable]) => [key, variableOf(name, settingOf(key, variable))]),
  );
}
