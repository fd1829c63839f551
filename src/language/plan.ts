/** What goes into the planner and what comes out. A live run, `simulate`, `test`, `explain` and `backtest` share it. */

import type { Json, JsonObject } from "../common/json.ts";
import type { ContextSource, Phase, Rollback, Step } from "./definition.ts";
import type { EventEnvelope } from "./event.ts";
import type { Read } from "./policy/reads.ts";
import type { TrackerName } from "./task.ts";

/** Why a definition runs. `now` is what expressions see, never the wall clock. */
export type Cause =
  /** One event, or a debounced burst with the newest last. */
  (
    | { kind: "event"; now: string; events: EventEnvelope[] }
    /** `nominal` is the occurrence before `days_off` moved it. */
    | { kind: "schedule"; now: string; nominal: string }
    | { kind: "manual"; now: string; params: JsonObject }
  ) & {
    /** Set at the end of a wait that this cause has started. Only that rule and item act, and `now` is the deadline. */
    wait?: WaitSubject;
  };

/** `item` is the digest of the `for_each` item's `value`, or "" without one. */
export type WaitSubject = { rule: string; item: string; value: Json };

/** A context source that is fetched, with its templates and the event's repository filled in. */
export type ContextRequest = ContextSource;

/** The planner's only way to the outside. A rejection fails the rules that read the value, and no others. */
export interface PlanInputs {
  /** Values that stand in for context sources, by name, as a `test` fence gives them. */
  context?: JsonObject;
  /** Values that stand in for a rule's sources for one `for_each` item. They come before `context`. */
  contextOfItem?(item: Json): JsonObject;
  /** What earlier evaluations of this run have left undone. */
  partialLists?: PartialList[];
  /** Without it, each `while` that is false resolves its key, and no key is known to have left its list. */
  keys?: KeyInputs;
  /** `mayRead` says which of an owner's repositories the policy allows, so that nothing more is asked of the others. */
  fetchContext(request: ContextRequest, mayRead?: (repo: string) => boolean): Promise<Json>;
  /** The whole of a list attribute that the event's `incomplete` names. */
  completeList(event: EventEnvelope, attribute: string): Promise<Json[]>;
}

/** A `for_each` list of which some items have failed, while others went ahead. */
export type PartialList = {
  rule: string;
  length: number;
  /** The ids of the items that have had their turn. */
  settled: string[];
  /** `traits` are the digests of the fields that no other item has. */
  failed: { id: string; index: number; traits: string[] }[];
};

/** A key that has an open issue, or a step that is still to open one. */
export type OpenKey = {
  tracker: TrackerName | null;
  repo: string;
  key: string;
  /** The rule whose `while` last held for it, or else the one that opened it. */
  rule: string;
  /** The `list` of that rule's task. */
  list?: string;
  /** The `order` of its last cause, and when that cause began. */
  last?: { order: number; order_is_time: boolean; at: string };
  /** What became of a step that was to resolve it. `asked`: it is under way, or a person has refused it. */
  resolve?: "asked" | "failed";
};

export interface KeyInputs {
  open(definition: string): Promise<OpenKey[]>;
  /** The name that the key's repository has today. Null while that cannot be learnt. */
  currentName(key: OpenKey): Promise<string | null>;
}

export interface RuleOutcome {
  rule: string;
  /** After `rule_eval_error`, the plan still has the steps and waits of the items that did not fail. */
  outcome: "matched" | "not_matched" | "rule_eval_error";
  /** The part of the condition that was false with the values it saw, or the error. Of a match, why it has no step. */
  reason: string | null;
  /** Set in a manual run for a rule that runs only on events. */
  needs_event?: boolean;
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

export interface PlannedWait extends WaitSubject, Provenance {
  key: string | null;
  /** The forge that the key belongs to, or empty. */
  forge: string;
  until: string;
}

export interface Plan {
  /** One for each rule and each instruction. */
  outcomes: RuleOutcome[];
  /** In the order of the file, then of the items, then of the steps. */
  steps: PlannedStep[];
  instructions: PlannedInstruction[];
  waits: PlannedWait[];
  partialLists?: PartialList[];
}

export const EMPTY_PLAN: Plan = { outcomes: [], steps: [], instructions: [], waits: [] };

/** Only an operator's action gives a list. */
export type StepOutput = JsonObject | Json[];

/** What a later step reads as `steps.<id>`. */
export type StepResult = {
  status: "done" | "failed" | "skipped";
  code: number;
  output: StepOutput;
  error: string;
};

export function isError({ outcome }: RuleOutcome): boolean {
  return outcome === "rule_eval_error";
}

/** The rule of the steps with which an operator closes a definition's issues. No file can have this id. */
export const CLEANUP_RULE = "tasks close";
