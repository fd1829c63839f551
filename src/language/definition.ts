/**
 * An ActivityDefinition as it is stored: plain JSON, checked, with every default filled in.
 * Keys are spelled as in the file. Times are RFC 3339 instants unless they say `local`.
 */
import type { JsonObject, JsonSchema } from "./json.ts";

/** CEL source text. */
export type Expression = string;
/** Text that may hold `{{ expressions }}`. */
export type Template = string;
/** JSON whose strings are templates. */
export type TemplateObject = JsonObject;
export type Milliseconds = number;

export type DefinitionStatus = "draft" | "active" | "paused" | "deprecated" | "archived" | "inactive";
export type Approval = "none" | "instructions" | "always";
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
  triggers: Trigger[];
  governance: Governance;
  params: Record<string, JsonSchema>;
  param_checks: ParamCheck[];
  context_sources: ContextSource[];
  rules: Rule[];
  instructions: Instruction[];
}

export interface Governance {
  approval: Approval;
  /** Who may decide. Empty: anyone with the `approve` scope. */
  approvers: string[];
  approval_expires: Milliseconds;
  /** Globs of where it may write. Null: wherever the policy allows. */
  repos: string[] | null;
  max_tasks_per_run: number;
  max_tasks_per_hour: number;
}

export interface ParamCheck {
  /** True when the params are fine. */
  condition: Expression;
  message: Template;
  severity: "error" | "warning";
}

export type Trigger = EventTrigger | TimeTrigger | { type: "manual" };

export interface EventTrigger {
  type: "event";
  event_types: string[];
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

export type ContextSource = { name: string } & (
  | { type: "static"; value: JsonObject[string] }
  | { type: "http"; url: Template; timeout: Milliseconds }
  | {
      type: "repo-file";
      tracker: Template | null;
      repo: Template | null;
      path: Template;
      ref: Template | null;
      parse: "yaml" | "json" | null;
    }
  | { type: "repos"; tracker: Template | null; org: Template; topic: Template | null; archived: boolean }
  | {
      type: "issues";
      tracker: Template | null;
      repo: Template | null;
      state: "open" | "closed" | "all";
      labels: Template[];
      author: Template | null;
      assignee: Template | null;
    }
  | RotationSource
);

export interface RotationSource {
  type: "rotation";
  members: string[];
  /** The length of a turn as written (`1w`, `1mo`), or `occurrence` for one turn each time the calendar fires. */
  every: string;
  /** A local date or time. */
  start: string;
  /** Local dates, both ends included. */
  overrides: { from: string; to: string; member: string }[];
}

/** The steps of a rule run in `main`, and then in the phases that its result selects. */
export type Phase = "main" | "on_success" | "on_failure" | "always";

export interface Rule {
  id: string;
  line: number;
  /** Event types, `schedule` or `manual`. Null: every trigger. */
  on: string[] | null;
  for_each: Expression | null;
  context_sources: ContextSource[];
  condition: Expression | null;
  /** `task` is stored as one `issue.create` step (`issue.upsert` with a key), and `resolve` as one `issue.resolve`. */
  steps: Step[];
  rollback: Rollback;
}

export interface Step {
  /** As written; else `task` or `resolve` for those short forms; else its phase and place, as in `main_2`. */
  id: string;
  phase: Phase;
  action: string;
  /** The pinned version of `name@2`. */
  version: number | null;
  condition: Expression | null;
  with: TemplateObject;
  /** Steps of a run with the same key go to the same worker. */
  affinity: { key: string; mode: "preferred" | "required" } | null;
}

export interface Instruction {
  id: string;
  line: number;
  on: string[] | null;
  condition: Expression | null;
  prompt: Template;
  model: string | null;
  target: "new" | "event";
  allow: {
    /** Globs. Null: the event's repository. */
    repos: string[] | null;
    labels: string[];
    assignees: string[];
    max_tasks: number;
  };
}

/** A `test` fence. Tests are not stored. */
export interface DefinitionTest {
  name: string;
  line: number;
  /** What starts the run. `events` are the attributes that the test gives: one event's, or a burst's. */
  given:
    | { kind: "event"; type: string; events: JsonObject[] }
    | { kind: "delivery"; file: string }
    | { kind: "schedule" }
    | { kind: "manual"; params: JsonObject };
  /** What expressions see as `now`. */
  at: string;
  context: JsonObject;
  /** What the model replies, by instruction: an object, or the reply's text. */
  replies: JsonObject;
  expect: JsonObject;
}
