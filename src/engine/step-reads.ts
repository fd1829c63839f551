import { distinctReads, type Read } from "../language/policy/reads.ts";
import type { Run } from "./runs.ts";
import type { Step } from "./steps.ts";

/** The private reads that a step's text can have come from: those of its own context, its run's cause and its prompt. */
export function readsOfStep(run: Pick<Run, "private_reads">, step: Pick<Step, "private_reads" | "rule_id">): Read[] {
  const all = [...run.private_reads, ...step.private_reads].map((text): Read => JSON.parse(text));
  return distinctReads(all.flatMap(({ rule = step.rule_id, ...read }) => (rule === step.rule_id ? [read] : [])));
}
