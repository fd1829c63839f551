/** Which definitions can be run by hand, or by another definition, and with what cause. */

import { UserError } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition } from "../definition.ts";
import type { Cause } from "../plan.ts";
import { planRun } from "../planning/plan-run.ts";
import { causesOf, hasEvent } from "../planning/scope-types.ts";
import { offlineInputs } from "../testing/rehearse.ts";
import { checkParams } from "./params.ts";

export class ParamsError extends UserError {
  constructor(
    definition: string,
    readonly problems: string[],
  ) {
    const gap = problems.length > 1 ? "\n  " : " ";
    super(`${definition} cannot run with these params:${gap}${problems.join(gap)}`, "invalid");
  }
}

/** Throws a UserError that lists every problem. */
export async function manualCause(
  definition: ActivityDefinition,
  given: JsonObject,
  now: string,
  vocabulary: Vocabulary,
): Promise<{ cause: Extract<Cause, { kind: "manual" }>; warnings: string[] }> {
  const { params, errors, warnings } = checkParams(definition, given, now);
  if (errors.length > 0) throw new ParamsError(definition.id, errors);
  const cause = { kind: "manual", now, params } as const;
  if (await needsEvent(definition, cause, vocabulary)) {
    const cure = "Try it with `simulate` or `send`, or add a trigger of type manual and a rule for it.";
    throw new UserError(`Every rule of ${definition.id} needs an event. ${cure}`, "conflict");
  }
  return { cause, warnings };
}

/** Whether a rule of an event trigger really reads its event shows only on trying it. */
async function needsEvent(definition: ActivityDefinition, cause: Cause, vocabulary: Vocabulary): Promise<boolean> {
  const parts = [...definition.rules, ...definition.instructions];
  if (parts.some(({ on }) => !causesOf(definition, on).every(hasEvent))) return false;
  const { outcomes } = await planRun(definition, cause, vocabulary, offlineInputs({}, ""));
  return outcomes.every((outcome) => outcome.needs_event);
}

/** A pause is how an operator stops a definition, so no way of starting a run gets past it. */
export function requireActive(definition: ActivityDefinition): void {
  const reason = whyNotActive(definition);
  if (reason) throw new UserError(reason, "conflict");
}

export function whyNotActive({ id, status }: ActivityDefinition): string | null {
  if (status === "active") return null;
  const cures: Partial<Record<typeof status, string>> = {
    paused: `Lift the pause with \`activity-core resume ${id}\`, or in its file.`,
    inactive: "Its file is gone.",
  };
  const cure = cures[status] ?? "Set `status: active` in its file and sync, or try it with --dry-run.";
  return `The status of ${id} is ${status}, and only an active definition runs. ${cure}`;
}
