/** Which steps wait for a person, and how they come to wait. Deciding is in `operations/approvals.ts`. */
import type { Governance } from "../language/definition.ts";
import { formatTimestamp } from "../language/events/values.ts";
import { INSTRUCTION_ACTION } from "../language/instructions/constants.ts";
import { digest } from "../language/json.ts";
import { eventsOf } from "../language/planning/setting.ts";
import { governanceOf, type Policy } from "../language/policy/policy.ts";
import type { TaskSpec } from "../language/task.ts";
import { decideTasks } from "../store/approvals.ts";
import type { Queries } from "../store/database.ts";
import { raiseEvent } from "../store/events.ts";
import { chainAfter, getRun, wakeRuns } from "../store/runs.ts";
import { isOpen, type Step } from "../store/steps.ts";
import { asLastCause, isStale, type KeyCause } from "../trackers/keyed/order.ts";
import { inMs } from "../waits.ts";
import type { StepContext } from "./actions/handler.ts";
import { keyCauseIn } from "./key-cause.ts";
import { causeOf, type LoadedRun } from "./load.ts";
import { groupsOf } from "./moves.ts";
import { effectiveGovernance, hasSent, isExempt } from "./policy.ts";
import type { RunServices } from "./services.ts";

const REQUESTED = "approval.requested";

export type AddedStep = Pick<Step, "id" | "rule_id" | "item" | "action" | "key_id">;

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
  // A lone `resolve` asks for itself, once it knows that there is something to close.
  const groups = groupsOf(steps).filter((group) => !isLone(group, "issue.resolve"));
  if (groups.length > 0) await requestApproval(tx, loaded, governance, groups, instruction);
}

function needsApproval({ approval }: Governance, instruction: string | null): boolean {
  return approval === "always" || (approval === "instructions" && instruction !== null);
}

function isLone(group: AddedStep[], action: string): boolean {
  return group.length === 1 && group[0]?.action === action;
}

/** Ends an attempt, with the step waiting for a person. */
export class StepNeedsApproval extends Error {
  override readonly name = "StepNeedsApproval";

  /** `request` runs in the transaction that ends the attempt. */
  constructor(readonly request: (tx: Queries) => Promise<void>) {
    super("waiting for approval");
  }
}

/** For a step that has only now found that it would write. */
export async function requireApproval({ services, loaded, attempt }: Omit<StepContext, "input">): Promise<void> {
  const governance = await effectiveGovernance(services, loaded.definition);
  if (governance.approval !== "always") return;
  const { step } = attempt;
  if (await isApproved(services, step)) return;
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
  if (!needsApproval(governance, instruction) || step.phase !== "main" || step.decision !== null) return;
  if (isExempt(step) || step.action === INSTRUCTION_ACTION || isLone(group, "issue.resolve")) return;
  if ((await isApproved(services, step)) || (await hasSent(services, step))) return;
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
  const stepIds = groups.flat().map((step) => step.id);
  const id = digest(["approval", stepIds]).slice(0, 16);
  const expires_at = inMs(approval_expires);
  await tx.$executeRaw`
    UPDATE task_spawn_log SET status = 'waiting_for_approval', waiting_for = 'approval', not_before = ${expires_at}
    WHERE id = ANY(${stepIds}::text[])`;
  await tx.approval.create({ data: { id, run_id: run.id, instruction, expires_at }, select: { id: true } });
  await tx.approvalTask.createMany({
    data: groups.map((group, position) => ({
      id: group[0]?.id ?? "",
      approval_id: id,
      position,
      step_ids: group.map((step) => step.id),
      key_id: isLone(group, "issue.upsert") ? group[0]?.key_id : null,
    })),
  });

  // A listener that needs approval itself, or that starts this definition again, must not be told for ever.
  const events = eventsOf(await causeOf(tx, run));
  if (events.some(({ type }) => type === REQUESTED) || run.chain.includes(run.definition_id)) return;
  await raiseEvent(tx, {
    id: `approval-${id}`,
    type: REQUESTED,
    chain: chainAfter(run),
    attributes: {
      ...{ approval_id: id, run_id: run.id, instruction: instruction ?? "", task_count: groups.length },
      ...{ definition_id: definition.id, definition_name: definition.name, owner: definition.owner ?? "" },
      ...{ approvers, expires_at: formatTimestamp(expires_at) },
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
    const waiting = await keyCauseIn(tx, run, await causeOf(tx, run), input);
    if (!isStale(asLastCause(cause, cause.causeOrder), waiting)) continue;
    await getRun(tx, run_id, { lock: true });
    await decideTasks(tx, { id }, { status: "outdated", reason: `resolved by the run ${resolve.run_id}` });
    await wakeRuns(tx, [run_id]);
  }
}
