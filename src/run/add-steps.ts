/** Puts intended steps into the ledger. One that is already there, from whichever run, is left as it is. */
import { stepOf } from "../language/instructions/allow.ts";
import { INSTRUCTION_ACTION } from "../language/instructions/constants.ts";
import { buildRequest, instructionNamed } from "../language/instructions/request.ts";
import { digest, type JsonObject } from "../language/json.ts";
import type { Cause, Plan, PlannedStep } from "../language/plan.ts";
import { isKeyed } from "../language/planning/repeats.ts";
import { TRACKER_NAMES } from "../language/task.ts";
import { asJson, type Queries } from "../store/database.ts";
import { sharedCauseIdOf } from "../store/events.ts";
import type { Prisma } from "../store/generated/client.ts";
import { keyIdOf, type Step } from "../store/steps.ts";
import type { IssueSink } from "../trackers/sink.ts";
import { type AddedStep, holdForApproval } from "./approvals.ts";
import type { LoadedRun } from "./load.ts";
import { storedReads } from "./private-reads.ts";
import type { RunServices } from "./services.ts";

export type NewStep = Omit<Prisma.LedgerStepCreateManyInput, "id">;

/** Gives the steps that were not in the ledger yet. */
export async function addPlan(services: RunServices, tx: Queries, loaded: LoadedRun, plan: Plan): Promise<AddedStep[]> {
  const added = await storeSteps(services, tx, loaded, plan.steps, null);
  if (plan.instructions.length === 0) return added;
  const cause = await loaded.cause(tx);
  const asking = plan.instructions.map((planned) => {
    const instruction = instructionNamed(loaded.definition, planned.id);
    const input = buildRequest(instruction, planned, cause, services.settings.LLM_TOKENS_PER_CALL);
    const write = { step: "ask", action: INSTRUCTION_ACTION, input };
    return rowOf(services, loaded, cause, stepOf(instruction, cause, "", write));
  });
  return [...added, ...(await insertSteps(tx, asking))];
}

/** For the steps that the model of this instruction has proposed. */
export async function addSteps(
  services: RunServices,
  tx: Queries,
  loaded: LoadedRun,
  steps: PlannedStep[],
  instruction: string,
): Promise<void> {
  await storeSteps(services, tx, loaded, steps, instruction);
}

/** The new ones wait for a person where the definition says so. */
async function storeSteps(
  services: RunServices,
  tx: Queries,
  loaded: LoadedRun,
  steps: PlannedStep[],
  instruction: string | null,
): Promise<AddedStep[]> {
  if (steps.length === 0) return [];
  const cause = await loaded.cause(tx);
  const rows = steps.map((step, index) => rowOf(services, loaded, cause, step, steps[index - 1]));
  const added = await insertSteps(tx, rows);
  await holdForApproval(services, tx, loaded, added, instruction);
  return added;
}

/** For the repeat of a state, a rule without a key has the cause that it had at first, and so does not act twice. */
function stepCauseId({ run, definition }: LoadedRun, cause: Cause, step: PlannedStep): string {
  const [first] = cause.kind === "event" && cause.events.every(({ repeat }) => repeat) ? cause.events : [];
  const keyed = first && definition.rules.some((rule) => rule.id === step.rule && isKeyed(rule));
  return first && !keyed ? sharedCauseIdOf(first) : run.cause_id;
}

function rowOf(
  { sinks }: RunServices,
  loaded: LoadedRun,
  cause: Cause,
  step: PlannedStep,
  previous?: PlannedStep,
): NewStep {
  const { run } = loaded;
  const tracker = step.action.startsWith("issue.") ? trackerFor(sinks, step) : "";
  return {
    run_id: run.id,
    tracker,
    cause_id: stepCauseId(loaded, cause, step),
    lineage: run.lineage,
    rule_id: step.rule,
    item: step.item,
    step_id: step.step,
    direction: "do",
    phase: step.phase,
    action: step.action,
    version: step.version,
    rollback: step.rollback,
    leads: step.phase === "main" && !(previous?.rule === step.rule && previous.item === step.item),
    status: "pending",
    input: step.input,
    private_reads: storedReads(step.reads ?? []),
    ...(step.affinity ? { affinity: asJson(step.affinity) } : {}),
    ...(step.deferred ? { deferred: step.deferred } : targetOf({ lineage: run.lineage, tracker }, step.input)),
  };
}

/** The tracker that a step names, else the forge that its event came from if that is set up, else the default. */
export function trackerFor(sinks: ReadonlyMap<string, IssueSink>, step: Pick<PlannedStep, "input" | "origin">): string {
  const [fallback = "null"] = sinks.keys();
  if (sinks.size === 1 && fallback === "null") return fallback;
  const named = TRACKER_NAMES.find((name) => name === step.input.tracker);
  return named ?? (step.origin && sinks.has(step.origin) ? step.origin : fallback);
}

/** The columns that say where an issue step writes. */
export function targetOf(
  { lineage, tracker }: Pick<Step, "lineage" | "tracker">,
  { repo, key, order }: JsonObject,
): Partial<Pick<Step, "repo" | "key_id" | "key_order">> {
  if (!tracker || typeof repo !== "string") return {};
  if (typeof key !== "string") return { repo };
  return { repo, key_id: keyIdOf(lineage, tracker, repo, key), key_order: Number(order) };
}

/** Adds the steps that take these back, to be run in the order given. */
export async function addUndoSteps(queries: Queries, steps: Step[]): Promise<void> {
  const rows = steps.flatMap(({ undo, ...step }): NewStep[] => {
    if (!undo) return [];
    const { run_id, tracker, cause_id, lineage, rule_id, item, step_id, phase, rollback, repo, affinity } = step;
    const same = { run_id, tracker, cause_id, lineage, rule_id, item, step_id, phase, rollback, repo };
    return [
      { ...same, ...undo, ...(affinity ? { affinity } : {}), direction: "undo", leads: false, status: "pending" },
    ];
  });
  await insertSteps(queries, rows);
}

/** Gives those that were not there yet. */
export async function insertSteps(queries: Queries, rows: NewStep[]): Promise<AddedStep[]> {
  if (rows.length === 0) return [];
  const data = rows.map((row) => ({
    ...row,
    id: digest([row.tracker, row.cause_id, row.lineage, row.rule_id, row.item, row.step_id, row.direction]),
  }));
  const select = { id: true, rule_id: true, item: true, action: true, key_id: true };
  return queries.ledgerStep.createManyAndReturn({ data, skipDuplicates: true, select });
}
