/** Runs a `test` fence, and compares what came of it with what it expects. */

import { UserError } from "../../common/errors.ts";
import { isJsonObject, type Json } from "../../common/json.ts";
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition } from "../definition.ts";
import type { DefinitionTest } from "../definitions/test-fence.ts";
import { type Difference, differences } from "./compare.ts";
import { type PlayedTest, playTest } from "./play-test.ts";
import type { Rehearsal } from "./rehearse.ts";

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
  /** What became of each wait, and why. */
  notes: string[];
}

/** `path` is the definition's file, beside which deliveries are looked for. */
export async function runTest(
  test: DefinitionTest,
  definition: ActivityDefinition,
  path: string,
  vocabulary: Vocabulary,
): Promise<TestResult> {
  const about = { file: path, line: test.line, definition: definition.id, name: test.name };
  let actual: PlayedTest;
  try {
    actual = await playTest(test, definition, path, vocabulary);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { ...about, passed: false, errors: [error.message], differences: [], rules: [], notes: [] };
  }

  const { rules, notes } = actual;
  const expected = test.expect.rules;
  const expectedOutcome = (rule: string, index: number): Json | undefined =>
    isJsonObject(expected) ? expected[rule] : Object(Object(expected)[index]).outcome;
  const errors = rules
    .filter(({ rule, outcome }, index) => outcome === "rule_eval_error" && expectedOutcome(rule, index) !== outcome)
    .map(({ rule, reason }) => `rule ${rule} failed: ${reason}`);
  errors.push(...actual.errors);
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
  return { ...about, passed: errors.length + found.length === 0, errors, differences: found, rules, notes };
}

/** Over the several runs of one test, an error outweighs a match, and a match the lack of one. */
function outcomesById(rules: Rehearsal["rules"]): Record<string, string> {
  const weight = ["not_matched", "matched", "rule_eval_error"];
  const sorted = rules.toSorted((a, b) => weight.indexOf(a.outcome) - weight.indexOf(b.outcome));
  return Object.fromEntries(sorted.map(({ rule, outcome }) => [rule, outcome]));
}
