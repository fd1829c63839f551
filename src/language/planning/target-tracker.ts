/** Which tracker a step writes to. */
import type { KnownTrackers } from "../../trackers/kind.ts";
import { isTrackerName, kindOf } from "../../trackers/registry.ts";
import type { PlannedStep } from "../plan.ts";

/**
 * The tracker that a step names, else the forge that its event came from, else the first of `selected`. A forge with its
 * kind's name may send webhooks without being selected. One that the operator has named cannot, so its step goes nowhere else.
 */
export function trackerFor(selected: string[], step: Pick<PlannedStep, "input" | "origin">): string {
  const [first = ""] = selected;
  if (selected.length === 1 && kindOf(first)?.onlyRecords) return first;
  const { origin } = step;
  return (
    namedTracker(step.input.tracker) ?? (origin && (selected.includes(origin) || !kindOf(origin)) ? origin : first)
  );
}

/** As far as these settings say. Null when that cannot be known. */
export function likelyTracker(trackers: KnownTrackers, step: Pick<PlannedStep, "input" | "origin">): string | null {
  const selected = (trackers ?? []).flatMap(({ name, kind }) => (kind.onlyRecords ? [] : name));
  return selected.length > 0 ? trackerFor(selected, step) : (namedTracker(step.input.tracker) ?? step.origin);
}

/** Null for a template, and where nothing is given. */
export function namedTracker(value: unknown): string | null {
  return typeof value === "string" && isTrackerName(value) ? value : null;
}
