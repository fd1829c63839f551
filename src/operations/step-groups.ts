/** A run's steps in brief, for lists: one `for_each` can make thousands, each with its input and output. */

import { groupBy } from "../common/group-by.ts";
import type { Run } from "../engine/runs.ts";
import type { Step } from "../engine/steps.ts";
import type { Queries } from "../store/database.ts";

/** The first of a run's steps that have one action, status and outcome, and how many those are. */
export type StepGroup = Step & { count: number };

/** Reads the groups of all these runs at once. Those of a run are in the order of their first steps. */
export async function stepGroupsMaker(db: Queries, runs: Run[]): Promise<(run: Run) => StepGroup[]> {
  const groups = await db.$queryRaw<StepGroup[]>`
    SELECT step.*, alike.count FROM unnest(${[...new Set(runs.map((run) => run.id))]}::text[]) AS run(id),
      LATERAL (SELECT min(seq) AS first, count(*)::int FROM task_spawn_log WHERE run_id = run.id
               GROUP BY action, status, outcome) alike,
      LATERAL (SELECT * FROM task_spawn_log WHERE run_id = run.id AND seq = alike.first LIMIT 1) step
    ORDER BY seq`;
  const byRun = groupBy(groups, (group) => group.run_id);
  return (run) => byRun.get(run.id) ?? [];
}
