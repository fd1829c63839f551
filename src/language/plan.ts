/** What goes into the planner and what comes out. A live run, `simulate`, `test`, `explain` and `backtest` share it. */
import type { ContextSource, Phase, Rollback, Step } from "./definition.ts";
import type { EventEnvelope } from "./event.ts";
import type { Json, JsonObject } from "./json.ts";
import type { Read } from "./policy/reads.ts";
import type { TrackerName } from "./task.ts";

/** Why a definition runs. `now` is what expressions see, never the wall clock. */
export type Cause =
  /** One event, or a debounced burst with the newest last. */
  | { kind: "event"; now: string; events: EventEnvelope[] }
  /** `nominal` is the occurrence before `days_off` moved it. */
  | { kind: "schedule"; now: string; nominal: string }
  | { kind: "manual"; now: string; params: JsonObject };

/** The context sources that need the network, with their templates and the event's repository filled in. */
export type ContextRequest = Exclude<ContextSource, { type: "static" | "rotation" }>;

/** The planner's only way to the outside. A rejection fails the rules that read the value, and no others. */
export interface PlanInputs {
  /** Values that stand in for context sources, by name, as a `test` fence gives them. */
  context?: JsonObject;
  fetchContext(request: ContextRequest): Promise<Json>;
  /** The whole of a list attribute that the event's `incomplete` names. */
  completeList(event: EventEnvelope, attribute: string): Promise<Json[]>;
}

export interface RuleOutcome {
  rule: string;
  outcome: "matched" | "not_matched" | "rule_eval_error";
  /** The part of the condition that was false with the values it saw, or the error. */
  reason: string | null;
}

/** Where the context of one rule and item came from. */
interface Provenance {
  /** What was fetched for it. The policy turns these into `reads` before the plan leaves the planner. */
  requests?: ContextRequest[];
  reads?: Read[];
}

export interface PlannedStep extends Provenance {
  rule: string;
  /** The digest of the `for_each` item's value, or "" without one. */
  item: string;
  step: string;
  phase: Phase;
  action: string;
  version: number | null;
  affinity: Step["affinity"];
  rollback: Rollback;
  /** The forge that the event came from. A step that names no tracker goes there if that sink is set up. */
  origin: TrackerName | null;
  /** Filled in. A deferred step's is a preview, in which what depends on earlier steps stands as written. */
  input: JsonObject;
  /** Set when the step reads `steps`: the values that `finishStep` needs once the earlier steps are done. */
  deferred: Snapshot | null;
}

/** What a deferred step reads beyond its cause. `lists` has, for each event, the lists that were fetched whole. */
export type Snapshot = { item: Json; context: JsonObject; lists: JsonObject[] };

/** An instruction whose pre-filter passed. */
export interface PlannedInstruction extends Provenance {
  id: string;
  /** The author's prompt: their own text, and apart from it each value that a `{{ }}` gave. */
  prompt: ({ text: string } | { expression: string; value: Json })[];
}

export interface Plan {
  /** One for each rule and each instruction. */
  outcomes: RuleOutcome[];
  /** In the order of the file, then of the items, then of the steps. */
  steps: PlannedStep[];
  instructions: PlannedInstruction[];
}

/** What a later step reads as `steps.<id>`. */
export type StepResult = {
  status: "done" | "failed" | "skipped";
  code: number;
  output: JsonObject;
  error: string;
};
