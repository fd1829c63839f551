/** Runs a `test` fence. */

import { dirname, resolve } from "node:path";
import { causeAt } from "../calendar/occurrences.ts";
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition, DefinitionTest, Instruction } from "../definition.ts";
import { UserError } from "../errors.ts";
import type { EventEnvelope } from "../event.ts";
import { normaliseDelivery } from "../events/delivery.ts";
import { readDeliveryFile } from "../events/delivery-file.ts";
import { readEnvelope } from "../events/envelope.ts";
import { own } from "../expressions/types.ts";
import type { Ask } from "../instructions/reply.ts";
import { isJsonObject, type Json } from "../json.ts";
import { manualCause } from "../manual/by-hand.ts";
import type { Cause } from "../plan.ts";
import { causesOf } from "../planning/scope-types.ts";
import { type Difference, differences } from "./compare.ts";
import { causeOfEvents, combine, offlineInputs, type Rehearsal, rehearse } from "./rehearse.ts";

export interface TestResult {
  file: string;
  line: number;
  definition: string;
  name: string;
  passed: boolean;
  /** Why it could not run, and the refusals and errors of rules that it did not expect. */
  errors: string[];
  differences: Difference[];
  rules: Rehearsal["rules"];
}

/** `path` is the definition's file, beside which deliveries are looked for. */
export async function runTest(
  test: DefinitionTest,
  definition: ActivityDefinition,
  path: string,
  vocabulary: Vocabulary,
): Promise<TestResult> {
  const about = { file: path, line: test.line, definition: definition.id, name: test.name };
  const inputs = {
    ...offlineInputs(test.context, 'give its value under "context" in the test'),
    askFor: ({ id }: Instruction) => givenReply(own(test.replies, id)),
  };
  let actual: Rehearsal;
  try {
    const causes = await causesFor(test, definition, path, vocabulary);
    actual = combine(await Promise.all(causes.map((cause) => rehearse(definition, cause, vocabulary, inputs))));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { ...about, passed: false, errors: [error.message], differences: [], rules: [] };
  }

  const { rules } = actual;
  const expected = test.expect.rules;
  const expectedOutcome = (rule: string, index: number): Json | undefined =>
    isJsonObject(expected) ? expected[rule] : Object(Object(expected)[index]).outcome;
  const errors = rules
    .filter(({ rule, outcome }, index) => outcome === "rule_eval_error" && expectedOutcome(rule, index) !== outcome)
    .map(({ rule, reason }) => `rule ${rule} failed: ${reason}`);
  for (const { rule, error } of actual.instructions) if (error) errors.push(`instruction ${rule} failed: ${error}`);
  for (const { rule, step, reason, unless_private } of test.expect.refusals ? [] : actual.refusals) {
    if (unless_private === null) errors.push(`step ${step} of rule ${rule} would be refused: ${reason}`);
  }
  const seen = {
    ...actual,
    refused: actual.instructions.flatMap(({ refused }) => refused),
    rules: isJsonObject(expected) ? outcomesById(rules) : rules,
  };
  const found = differences(test.expect, seen as unknown as Json);
  return { ...about, passed: errors.length + found.length === 0, errors, differences: found, rules };
}

function givenReply(reply: Json | undefined): Ask | undefined {
  if (reply === undefined) return undefined;
  const text = typeof reply === "string" ? reply : JSON.stringify(reply);
  return async () => ({ text, ending: "complete", input_tokens: null, output_tokens: null, ms: 0 });
}

/** Over the several events of one delivery, an error outweighs a match, and a match the lack of one. */
function outcomesById(rules: Rehearsal["rules"]): Record<string, string> {
  const weight = ["not_matched", "matched", "rule_eval_error"];
  const sorted = rules.toSorted((a, b) => weight.indexOf(a.outcome) - weight.indexOf(b.outcome));
  return Object.fromEntries(sorted.map(({ rule, outcome }) => [rule, outcome]));
}

async function causesFor(
  { given, at }: DefinitionTest,
  definition: ActivityDefinition,
  path: string,
  vocabulary: Vocabulary,
): Promise<Cause[]> {
  switch (given.kind) {
    case "manual":
      return [(await manualCause(definition, given.params, at, vocabulary)).cause];
    case "schedule":
      return [causeAt(definition, Date.parse(at))];
    case "event": {
      const events = given.events.map((attributes, index): EventEnvelope => {
        const origin = { via: "local", id: `test-${index + 1}`, timestamp: at } as const;
        const read = readEnvelope({ type: given.type, attributes }, vocabulary.eventTypes, origin);
        if ("reason" in read) throw new UserError(read.reason);
        return read.envelope;
      });
      return [causeOfEvents(events)];
    }
    case "delivery": {
      const delivery = readDeliveryFile(resolve(dirname(path), given.file));
      const read = normaliseDelivery(delivery, vocabulary.eventTypes, new Date(at));
      if ("reason" in read) throw new UserError(`${given.file} gives no event: ${read.reason}`);
      const taken = read.envelopes.filter(({ type }) => causesOf(definition).includes(type));
      if (taken.length > 0) return taken.map((event) => causeOfEvents([event]));
      throw new UserError(`${given.file} gives ${read.envelopes[0].type}, which is not a trigger of this definition`);
    }
  }
}
