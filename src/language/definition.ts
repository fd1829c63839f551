/**
 * An ActivityDefinition as it is stored: plain JSON, checked, with every default filled in.
 * Keys are spelled as in the file. Times are RFC 3339 instants unless they say `local`.
 */
import type * as z from "zod";
import type { JsonObject, JsonSchema } from "../common/json.ts";
import type { governanceSchema, instructionSchema, paramCheckSchema } from "./definitions/schema.ts";

/** CEL source text. */
export type Expression = string;
/** Text that may hold `{{ expressions }}`. */
export type Template = string;
export type Milliseconds = number;

export type DefinitionStatus = "draft" | "active" | "paused" | "deprecated" | "archived" | "inactive";
export type Rollback = "none" | "compensate" | "snapshot" | "manual";

export interface ActivityDefinition {
  id: string;
  name: string;
  owner: string | null;
  status: DefinitionStatus;
  /** Earlier ids, whose keyed issues and history are this definition's. */
  renamed_from: string[];
  /** The name of the folder or repository that it came from. The policy is given per source. */
  source: string;
  /** The path inside the source. */
  file: string;
  /** The Markdown around the fences. */
  prose: string;
  /** The zone of its calendar and of the date functions in its expressions. */
  timezone: string;
  /** The days that are no working days, besides those of its time trigger. It does not change when that fires. */
  days_off?: Omit<DaysOff, "move">;
  triggers: Trigger[];
  governance: Governance;
  params: Record<string, JsonSchema>;
  param_checks: z.output<typeof paramCheckSchema>[];
  context_sources: ContextSource[];
  rules: Rule[];
  instructions: Instruction[];
}

export type Governance = z.output<typeof governanceSchema>;

export type Trigger = EventTrigger | TimeTrigger | { type: "manual" };

/** A part that names event types. It holds the types themselves, and here each `forge.NAME` that the file wrote for them. */
interface NamesTypes {
  every_forge?: string[];
}

export interface EventTrigger extends NamesTypes {
  type: "event";
  event_types: string[];
  /** It also takes the echoes of other definitions' writes. */
  echoes?: true;
  debounce: { key: Template; wait: Milliseconds; max_wait: Milliseconds } | null;
  throttle: { key: Template; limit: number; per: Milliseconds } | null;
}

export type TimeTrigger = {
  timezone: string;
  missed: "latest" | "all" | "skip";
  days_off: DaysOff | null;
} & (
  | { type: "cron"; cron: string }
  | { type: "interval"; every: Milliseconds }
  /** `start` is a local time. */
  | { type: "recurrence"; rrule: string; start: string }
  | { type: "scheduled"; at: string }
);

export interface DaysOff {
  weekends: boolean;
  /** A country, or a country and region: `DE`, `DE-BY`. */
  holidays: string | null;
  /** Local dates, `YYYY-MM-DD`. */
  dates: string[];
  move: "skip" | "next" | "previous";
}

/** Its other keys are those of its type's descriptor in `src/context/`. */
export type ContextSource = { name: string; type: string } & JsonObject;

/** The steps of a rule run in `main`, and then in the phases that its result selects. */
export type Phase = "main" | "on_success" | "on_failure" | "always";

export interface Rule extends NamesTypes {
  id: string;
  line: number;
  /** Event types, `schedule` or `manual`. Null: every trigger. */
  on: string[] | null;
  for_each: Expression | null;
  context_sources: ContextSource[];
  condition: Expression | null;
  /** With it, the condition starts the wait, and the steps happen when that ends. */
  wait?: RuleWait;
  /** `task` is stored as one `issue.create` step (`issue.upsert` with a key), and `resolve` as one `issue.resolve`. */
  steps: Step[];
  rollback: Rollback;
}

export interface RuleWait {
  /** Exactly one of `for` and `until` is set. */
  for: Template | null;
  until: Template | null;
  /** Null: each cause and item waits alone. */
  key: Template | null;
  on_repeat: "keep" | "restart";
  cancel_on: CancelOn[];
  still: Expression | null;
}

/** In its key and its condition, `event` is the cancelling event. */
export interface CancelOn extends NamesTypes {
  event_type: string;
  key: Template;
  condition: Expression | null;
}

export interface Step {
  /** As written; else `task` or `resolve` for those short forms; else its phase and place, as in `main_2`. */
  id: string;
  phase: Phase;
  action: string;
  /** The pinned version of `name@2`. */
  version: number | null;
  condition: Expression | null;
  /** Its strings are templates. */
  with: JsonObject;
  /** Steps of a run with the same key go to the same worker. */
  affinity: { key: string; mode: "preferred" | "required" } | null;
}

export type Instruction = z.output<typeof instructionSchema> & NamesTypes & { line: number };
