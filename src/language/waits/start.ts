/** The part of planning in which a rule whose condition holds starts its wait. */

import type { RuleWait } from "../definition.ts";
import { formatTimestamp } from "../events/values.ts";
import { ExpressionError } from "../expressions/error.ts";
import type { Cause, PlannedWait, WaitSubject } from "../plan.ts";
import { compiledFor, pathsIn } from "../planning/compiled.ts";
import { type Evaluation, eventsOf } from "../planning/evaluation.ts";
import type { Frame } from "../planning/frame.ts";
import { readKey } from "../planning/issue-input.ts";
import { forgeOfKey } from "../planning/key-forge.ts";
import { causesOf } from "../planning/scope-types.ts";
import { fillText } from "../templates/fill.ts";
import { deadlineOf } from "./deadline.ts";

/** Fills in a template and reads the text. An error's message starts with `label`. */
function readTemplate<Result>(
  label: string,
  template: string,
  { definition }: Evaluation,
  frame: Frame,
  read: (text: string) => Result,
): Promise<Result> {
  const compiled = compiledFor(definition);
  const evaluate = (): Result => read(fillText(compiled.template(template), frame.scope));
  return frame.evaluate(label, pathsIn(template, compiled), evaluate);
}

export function waitKeyOf(template: string, evaluation: Evaluation, frame: Frame): Promise<string> {
  return readTemplate("wait: key", template, evaluation, frame, (text) => {
    // Everything whose key is missing would share one wait.
    if (text.trim() === "") throw new ExpressionError("it is empty");
    return readKey(text.trim());
  });
}

export async function planWait(
  wait: RuleWait,
  subject: WaitSubject,
  evaluation: Evaluation,
  frame: Frame,
): Promise<PlannedWait> {
  const { definition, cause, vocabulary } = evaluation;
  const end = wait.until === null ? "for" : "until";
  const until = await readTemplate(`wait: ${end}`, wait[end] ?? "", evaluation, frame, (text) =>
    deadlineOf(end, text, Date.parse(cause.now), definition),
  );
  const key = wait.key === null ? null : await waitKeyOf(wait.key, evaluation, frame);
  const on = definition.rules.find(({ id }) => id === subject.rule)?.on ?? null;
  const forge = forgeOfKey(wait.key ?? "", eventsOf(cause, on).at(-1), causesOf(definition, on), vocabulary);
  return { ...subject, key, forge, until: new Date(until).toISOString(), requests: frame.requests };
}

/** The cause of the run in which the rule acts. That is a cause of its own, also when the event was a repeat. */
export function causeAfterWait(cause: Cause, { rule, item, value, until }: WaitSubject & { until: string }): Cause {
  const after = { now: formatTimestamp(new Date(until)), wait: { rule, item, value } };
  if (cause.kind !== "event") return { ...cause, ...after };
  return { ...cause, ...after, events: cause.events.map(({ repeat: _repeat, ...event }) => event) };
}
