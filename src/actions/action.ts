/** The descriptor of an action: all that `check`, the planner, the policy and the engine know of it. */
import type { Json, JsonObject, JsonSchema } from "../common/json.ts";
import type { Settings } from "../config/settings.ts";
import type { EventType, ValueType } from "../language/event.ts";
import type { Path, Yaml } from "../language/files/yaml.ts";
import { object, TRACKER_INPUTS } from "./shared/inputs.ts";
import type { Performed, StepContext, TrackerStep } from "./step.ts";

/** What a rule sees of an action, built in or the operator's. */
export interface ActionSignature {
  name: string;
  version: number;
  status: "draft" | "published" | "retired";
  description: string;
  /** A string property with `contentMediaType: text/markdown` gets event text made inert as it is filled in. */
  input: JsonSchema;
  output: JsonSchema;
}

export interface Action extends ActionSignature {
  /** The inputs that name the repositories which it changes. The policy checks these and no others. */
  repositories: string[];
  /** Against the caps. `with its task`: not if an earlier step of the same rule and item has been counted. */
  counts: "alone" | "with its task" | "never";
  /** What its undo does, for the reference. `perform` returns the undo step, since that depends on what it changed. */
  undo?: string;
  writesToTracker?: boolean;
  opensIssue?: boolean;
  /** Its `number` is always that of a pull request. */
  onlyPullRequests?: boolean;
  /** What it does to the issue of its `key`. */
  key?: "opens" | "resolves";
  skipsThrottle?: boolean;
  /** A task that needs approval waits for it before its first step, unless this action is its only step. */
  approval?: "asks once it would write" | "never";
  /**
   * For each outcome, what an approval says of it beforehand. `{issue}` and `{repo}` are filled in. To learn the outcome,
   * `perform` is called with the context of worker/preview/, in which it must be unable to write.
   */
  previews?: Record<string, string>;
  /** Only the engine adds such a step, as an undo or for an instruction. No rule can name it. */
  internal?: boolean;
  /** It runs in a `snapshot` rollback. */
  restoresFields?: boolean;
  /** The policy need not grant it. */
  needsNoGrant?: boolean;
  /** A source whose policy lists no `actions` may use it, beside those of `issue.*`. */
  grantedByDefault?: boolean;
  /** Its input is a prompt, and its output the model's replies. */
  asksModel?: boolean;
  /** The input that names a definition which it starts. */
  startsDefinition?: string;
  /** For a slow action: its step runs as a Temporal activity of its own, and holds back no other step of the run. */
  placement?: { timeoutMs(settings: Settings): number } | "by capability";
  /** The forge's events that a step with this `with` can come back as, such as `issue.opened`. False entries are left out. */
  echoes?(input: JsonObject): (string | false)[];
  /** False for an input with which it writes no text, so that nothing private can get out. */
  writesText?(input: JsonObject): boolean;
  /** Reports what the schema cannot say about a step's `with`. It may normalize `input` in place. */
  check?(input: JsonObject, path: Path, file: CheckedFile): void;
  /**
   * May be called again for the same step, after a crash or a wait. It ends the attempt by throwing StepWait,
   * StepFailure or a TrackerError. Any other error is taken for a passing fault, and the step waits.
   */
  perform(step: StepContext): Promise<Performed>;
}

export interface CheckedFile {
  yaml: Yaml;
  eventTypes: ReadonlyMap<string, EventType>;
  /** Gives the value as one of this type, or reports why it is none. */
  readAs(type: ValueType, path: Path, value: Json): unknown;
}

type Declaration<Step> = Omit<Action, "version" | "status" | "input" | "output" | "writesToTracker" | "perform"> & {
  /** The schema of each input and output, by name. */
  input?: JsonObject;
  required?: string[];
  output?: JsonObject;
  perform(step: Step): Promise<Performed>;
};

export function defineAction(declared: Declaration<StepContext>): Action {
  const { input = {}, required, output = {}, ...rest } = declared;
  async function perform(step: StepContext): Promise<Performed> {
    const performed = await declared.perform(step);
    await step.count();
    return performed;
  }
  return { ...rest, perform, version: 1, status: "published", input: object(input, required), output: object(output) };
}

/** An action that writes to a tracker. It also takes `tracker` and `repo`, and by default its output is an issue. */
export function defineTrackerAction<Input>({ input, perform, ...rest }: Declaration<TrackerStep<Input>>): Action {
  const action = defineAction({
    output: { repo: { type: "string" }, number: { type: "integer" }, url: { type: "string" } },
    ...rest,
    input: { ...TRACKER_INPUTS, ...input },
    perform: (step) => step.withTracker(perform),
  });
  return { ...action, writesToTracker: true };
}
