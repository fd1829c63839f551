/** What the worker gives an action to act with. Actions import none of it, so `check` loads no client of a service. */
import type { JsonObject } from "../common/json.ts";
import type { Attempt } from "../engine/attempt.ts";
import type { Run } from "../engine/runs.ts";
import type { Undo } from "../engine/steps.ts";
import type { EventEnvelope } from "../language/event.ts";
import type { StepOutput } from "../language/plan.ts";
import type { StoredCatalogue } from "../store/catalogue.ts";
import type { Queries } from "../store/database.ts";
import type { TrackerWriter } from "../trackers/ledger/writer.ts";
import type { Issue, IssuePatch, IssueRef } from "../trackers/sink.ts";
import type { HeldKey } from "../worker/actions/held-key.ts";
import type { LoadedRun } from "../worker/load.ts";
import type { RunServices } from "../worker/services.ts";

export type { HeldKey };

export interface StepContext<Input = JsonObject> {
  services: RunServices;
  loaded: LoadedRun;
  /** The catalogue that was in force when the attempt began. The run has its own, in `loaded`. */
  newest: StoredCatalogue;
  attempt: Attempt;
  /** Filled in, and checked against the action's schema. */
  input: Input;
  /** Fires for a slow step when its run is cancelled (the reason is a StepFailure) or its worker must stop. */
  signal: AbortSignal;
  /**
   * Counts the step against its definition's caps, once, or has it held. An action need not call it: that happens before
   * its first write to a tracker, in `beginSend`, and at the latest before its result is committed.
   */
  count(): Promise<void>;
  /** Chooses what to write, as `Attempt.decide` does. Only a choice for which `isFree` holds escapes the caps. */
  decide<Decision extends object>(
    choose: () => Promise<Decision>,
    isFree: (chosen: Decision) => boolean,
  ): Promise<Decision>;
  /** Stands before each request to a service that is no tracker. It throws if the step may not send now. */
  beginSend(): Promise<void>;
  /** Has the step wait for approval, if its definition needs that. */
  requireApproval(): Promise<void>;
  withTracker<Typed>(work: (step: TrackerStep<Typed>) => Promise<Performed>): Promise<Performed>;
  /** The run that this step has started. The first call queues it. */
  childRun(definition: string, params: JsonObject): Promise<Run>;
  publish(tx: Queries, envelope: EventEnvelope): Promise<unknown>;
  askModel(): Promise<Performed>;
  runOperatorAction(): Promise<Performed>;
}

export interface TrackerStep<Input> extends StepContext<Input> {
  /** Makes each write exactly once. */
  writer: TrackerWriter;
  /** The issue that the input's `repo` and `number` name. The step fails if there is none. */
  existingIssue(): Promise<Issue>;
  /** Has the policy check the repository that an issue was transferred to. */
  checkTransfer(issue: IssueRef): Promise<void>;
  /** Changes an issue, and notes the change if the issue is one of our tasks. */
  changeIssue(issue: Issue, patch: IssuePatch): Promise<Issue>;
  /** False when the same step of another run has had that outcome on the input's issue, or is about to. */
  claimIssue(outcome: string): Promise<boolean>;
  /** Waits for the step's turn at the input's `key`. */
  takeKey(): Promise<HeldKey>;
}

export interface Performed {
  /** One word for what happened: `created`, `repeated`. */
  outcome: string;
  code?: number;
  output: StepOutput;
  warnings?: string[];
  /** The issue that it was about. `made` marks the step as a task. */
  issue?: { repo: string; number: number; url: string; made?: boolean };
  undo?: Undo;
  /** Runs in the transaction that marks the step as done. */
  commit?(tx: Queries): Promise<unknown>;
}
