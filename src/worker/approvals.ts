/** Which steps wait for a person, and how they come to wait. Deciding is in `operations/approvals.ts`. */

import type { Action } from "../actions/action.ts";
import { actionNamed } from "../actions/registry.ts";
import type { StepContext } from "../actions/step.ts";
import { inMs } from "../common/backoff.ts";
import { decideTasks, openApproval } from "../engine/approvals.ts";
import { groupsOf } from "../engine/moves.ts";
import type { AddedStep } from "../engine/plans.ts";
import { chainAfter, getRun } from "../engine/runs.ts";
import { StepNeedsApproval } from "../engine/step-errors.ts";
import { isOpen, type Step } from "../engine/steps.ts";
import { wakeRuns } from "../engine/wake.ts";
import type { Governance } from "../language/definition.ts";
import { formatTimestamp } from "../language/events/values.ts";
import { eventsOf } from "../language/planning/evaluation.ts";
import { governanceOf, type Policy } from "../language/policy/policy.ts";
import type { TaskSpec } from "../language/task.ts";
import type { Queries } from "../store/database.ts";
import { raiseEvent } from "../store/events.ts";
import { asLastCause, isStale, type KeyCause } from "../trackers/keyed/order.ts";
import { keyCauseIn } from "./key-cause.ts";
import { type LoadedRun, loadCause } from "./load.ts";
import { effectiveGovernance, isExempt } from "./policy.ts";
import type { RunServices } from "./services.ts";

const REQUESTED = "approval.requested";

/** Makes steps that were just added wait, if they have to. `instruction` is the one whose model proposed them. */
export async function holdForApproval(
  services: RunServices,
  tx: Queries,
  loaded: LoadedRun,
  steps: AddedStep[],
  instruction: string | null,
): Promise<void> {
  if (steps.length === 0) return;
  const governance = await effectiveGovernance(services, loaded.definition, tx);
  if (!needsApproval(governance, instruction)) return;
  const groups = groupsOf(steps).filter(waitsBeforehand);
  if (groups.length > 0) await requestApproval(tx, loaded, governance, groups, instruction);
}

function needsApproval({ approval }: Governance, instruction: string | null): boolean {
  return approval === "always" || (approval === "instructions" && instruction !== null);
}

function onlyActionOf([first, second]: AddedStep[]): Action | undefined {
  return first && !second ? actionNamed(first.action) : undefined;
}

function waitsBeforehand(group: AddedStep[]): boolean {
  return onlyActionOf(group)?.approval === undefined;
}

/** For a step that has only now found that it would write. */
export async function requireApproval({ services, loaded, attempt: { step } }: StepContext): Promise<void> {
  const governance = await effectiveGovernance(services, loaded.definition);
  if (!needsApproval(governance, null) || (await isApproved(services, step))) return;
  throw new StepNeedsApproval((tx) => requestApproval(tx, loaded, governance, [[step]], null));
}

/** For a step that was planned before the policy asked for approval. What is left of its task waits with it. */
export async function requireApprovalOfTask(
  services: RunServices,
  loaded: LoadedRun,
  step: Step,
  group: Step[],
  policy: Policy | undefined,
): Promise<void> {
  const governance = governanceOf(loaded.definition, policy);
  const instruction = loaded.definition.instructions.find(({ id }) => id === step.rule_id)?.id ?? null;
  if (!needsApproval(governance, instruction) || step.phase !== "main" || step.sent) return;
  if (isExempt(step) || !waitsBeforehand(group) || (await isApproved(services, step))) return;
  throw new StepNeedsApproval((tx) => requestApproval(tx, loaded, governance, [group.filter(isOpen)], instruction));
}

async function isApproved({ db }: RunServices, { id, run_id }: Step): Promise<boolean> {
  const where = { approval: { run_id }, step_ids: { has: id }, status: "approved" };
  return (await db.approvalTask.count({ where })) > 0;
}

async function requestApproval(
  tx: Queries,
  { run, definition }: LoadedRun,
  { approvers, approval_expires }: Governance,
  groups: AddedStep[][],
  instruction: string | null,
): Promise<void> {
  const expiresAt = inMs(approval_expires);
  const tasks = groups.map((group) => ({
    stepIds: group.map((step) => step.id),
    keyId: onlyActionOf(group)?.key === "opens" ? (group[0]?.key_id ?? null) : null,
  }));
  const id = await openApproval(tx, { runId: run.id, instruction, expiresAt, tasks });

  // A listener that needs approval itself, or that starts this definition again, must not be told for ever.
  const events = eventsOf(await loadCause(tx, run));
  if (events.some(({ type }) => type === REQUESTED) || run.chain.includes(run.definition_id)) return;
  await raiseEvent(tx, {
    id: `approval-${id}`,
    type: REQUESTED,
    chain: chainAfter(run),
    attributes: {
      approval_id: id,
      run_id: run.id,
      instruction: instruction ?? "",
      task_count: groups.length,
      definition_id: definition.id,
      definition_name: definition.name,
      owner: definition.owner ?? "",
      approvers,
      expires_at: formatTimestamp(expiresAt),
    },
  });
}

/** After a `resolve`: the key's older tasks would no longer be opened, so nobody has to decide them. */
export async function outdateWaitingTasks(tx: Queries, resolve: Step, cause: KeyCause): Promise<void> {
  const tasks = await tx.$queryRaw<{ id: string; run_id: string; input: TaskSpec }[]>`
    SELECT task.id, step.run_id, step.input
    FROM approval_tasks task JOIN task_spawn_log step USING (id) JOIN activity_runs run ON run.id = step.run_id
    WHERE task.key_id = ${resolve.key_id} AND task.status = 'pending'
    ORDER BY run.seq`;
  for (const { id, run_id, input } of tasks) {
    const run = await getRun(tx, run_id);
    const waiting = await keyCauseIn(tx, run, await loadCause(tx, run), input);
    if (!isStale(asLastCause(cause, cause.causeOrder), waiting)) continue;
    await getRun(tx, run_id, { lock: true });
    await decideTasks(tx, { id }, { status: "outdated", reason: `resolved by the run ${resolve.run_id}` });
    await wakeRuns(tx, [run_id]);
  }
}
