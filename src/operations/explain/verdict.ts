/** What `explain` says of one definition. */

import type { Run } from "../../engine/runs.ts";
import type { RuleOutcome } from "../../language/plan.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { type RunDetail, runDetailMaker } from "../runs.ts";
import { type StepGroup, stepGroupsMaker } from "../step-groups.ts";
import { afterWait, type WaitItem } from "../wait-items.ts";
import { type RunWaits, runWaitsMaker, summaryOfWaits } from "../waits.ts";
import { type Outcome, type Summary, summaryOfRun } from "./outcome.ts";

export interface Verdict {
  definition: string;
  outcome: Outcome;
  reason: string;
  /** Empty when no rule was evaluated. */
  rules: RuleOutcome[];
  /** The addresses of the issues that it wrote to. */
  issues: string[];
  /** The waits that the run started or ended, or that the event cancelled or came too late for. */
  waits: WaitItem[];
  run: RunDetail | null;
}

export function verdictWithoutRun(
  definition: string,
  outcome: Outcome,
  reason: string,
  rules: RuleOutcome[] = [],
): Verdict {
  return { definition, outcome, reason, rules, issues: [], waits: [], run: null };
}

export async function verdictsOfRuns(store: CatalogueStore, runs: Run[]): Promise<Verdict[]> {
  if (runs.length === 0) return [];
  const detailOf = await runDetailMaker(store, runs);
  const stepsOf = await stepGroupsMaker(store.db, runs);
  return runs.map((row) => {
    const run = detailOf(row);
    const { definition, rules, waits } = run;
    const issues = [...new Set(run.steps.flatMap((step) => step.url ?? []))];
    return { definition, ...summaryWithWaits(row, stepsOf(row), run), rules, issues, waits, run };
  });
}

/** Gives the outcome and the reason of each of these runs' verdicts, without loading all their steps. */
export async function summaryMaker(store: CatalogueStore, runs: Run[]): Promise<(run: Run) => Summary> {
  const stepsOf = await stepGroupsMaker(store.db, runs);
  const waitsOf = await runWaitsMaker(store, runs);
  return (run) => summaryWithWaits(run, stepsOf(run), waitsOf(run));
}

function summaryWithWaits(run: Run, steps: StepGroup[], waits: RunWaits): Summary {
  const { outcome, reason } = withWaits(run, steps, waits);
  const burst = run.event_seqs.length > 1 ? ` It is one run for a burst of ${run.event_seqs.length} events.` : "";
  const pruned = run.pruned ? " Its details have been pruned." : "";
  return { outcome, reason: reason + burst + pruned };
}

function withWaits(run: Run, steps: StepGroup[], waits: RunWaits): Summary {
  const own = summaryOfRun(run, steps);
  if (run.ends_wait) return { ...own, reason: afterWait(own) };
  const started = summaryOfWaits(waits);
  if (!started) return own;
  if (run.status === "completed" && steps.length === 0) return started;
  return { ...own, reason: `${own.reason.replace(/\.?$/, ".")} ${started.reason}` };
}
