/** What `explain` says of one definition. */

import type { Run } from "../../engine/runs.ts";
import type { RuleOutcome } from "../../language/plan.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { type RunDetail, runDetailMaker } from "../runs.ts";
import { afterWait, type WaitItem } from "../wait-items.ts";
import { summaryOfWaits } from "../waits.ts";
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
  return runs.map((run) => verdictOfRun(run, detailOf(run)));
}

function verdictOfRun(row: Run, run: RunDetail): Verdict {
  const { definition, rules, waits } = run;
  const { outcome, reason } = withWaits(summaryOfRun(row, run), run);
  const burst = row.event_seqs.length > 1 ? ` It is one run for a burst of ${row.event_seqs.length} events.` : "";
  const pruned = run.pruned ? " Its details have been pruned." : "";
  const issues = [...new Set(run.steps.flatMap((step) => step.url ?? []))];
  return { definition, outcome, reason: reason + burst + pruned, rules, issues, waits, run };
}

function withWaits(own: Summary, run: RunDetail): Summary {
  if (run.ends_wait) return { ...own, reason: afterWait(own) };
  const started = summaryOfWaits(run);
  if (!started) return own;
  if (run.status === "completed" && run.steps.length === 0) return started;
  return { ...own, reason: `${own.reason.replace(/\.?$/, ".")} ${started.reason}` };
}
