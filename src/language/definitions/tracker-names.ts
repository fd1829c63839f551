/** Whether a tracker that a file names can exist. `check` may run without the operator's settings, as in CI. */

import { nearest } from "../../common/nearest.ts";
import type { KnownTrackers } from "../../trackers/kind.ts";
import { FORGE_NAMES, isTrackerName, KIND_NAMES, kindOf } from "../../trackers/registry.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { splitGlob } from "../policy/globs.ts";
import { isLiteral } from "../templates/template.ts";
import { unknownName } from "./messages.ts";

export function checkTrackerName(
  yaml: Yaml,
  path: Path,
  name: unknown,
  trackers: KnownTrackers,
  wanted: "tracker" | "forge" = "tracker",
): void {
  if (!isLiteral(name)) return;
  function choices(): string[] {
    const names = [...KIND_NAMES, ...(trackers ?? []).map((tracker) => tracker.name)];
    return names.filter((one) => wanted === "tracker" || kindOf(one, trackers)?.forge);
  }
  yaml.expect(path, { names: () => choices().map((name) => ({ name })) });
  const kind = kindOf(name, trackers);
  const isUnknown = !kind && (trackers !== undefined || !isTrackerName(name) || looksMistyped(name));
  if (!isUnknown && !(kind && wanted === "forge" && !kind.forge)) return;
  yaml.report(path, unknownName(wanted, name, choices()));
}

export function checkTrackersOfGlobs(yaml: Yaml, path: Path, globs: string[] | null, trackers: KnownTrackers): void {
  for (const [index, glob] of (globs ?? []).entries()) {
    checkTrackerName(yaml, [...path, index], splitGlob(glob).tracker, trackers);
  }
}

/** `gitae` is a slip. `gitea2` and `git` are names that an operator may well choose. */
function looksMistyped(name: string): boolean {
  const meant = /^[a-z]{5,}$/.test(name) && nearest(name, FORGE_NAMES);
  return Boolean(meant && !name.includes(meant));
}
