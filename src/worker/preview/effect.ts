/**
 * What a step would do if it ran now. The action's own `perform` is called, with a tracker that is only read and a
 * ledger that is only read, so the answer comes from the code that will do the writing.
 */

import { actionNamed } from "../../actions/registry.ts";
import type { TrackerStep } from "../../actions/step.ts";
import { UserError } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import type { Settings } from "../../config/settings.ts";
import { isClaimed } from "../../engine/same-step.ts";
import { StepFailure } from "../../engine/step-errors.ts";
import { readsOfStep } from "../../engine/step-reads.ts";
import type { Step } from "../../engine/steps.ts";
import type { ResolveSpec } from "../../language/task.ts";
import type { StoredCatalogue } from "../../store/catalogue.ts";
import type { Database } from "../../store/database.ts";
import { isRefusal } from "../../trackers/refusals.ts";
import { kindOf } from "../../trackers/registry.ts";
import { type Issue, type IssueRef, TrackerError } from "../../trackers/sink.ts";
import { peekAtKey } from "../actions/held-key.ts";
import { existingIssue } from "../actions/tracker-step.ts";
import { isElsewhere } from "../actions/transfers.ts";
import { shownError } from "../faults.ts";
import type { LoadedRun } from "../load.ts";
import { whyNotAllowed } from "../policy.ts";
import { findLeak } from "../private-reads.ts";
import type { TrackerReader } from "./reader.ts";
import { type NamedIssue, type PlannedWrite, WriteRecorder } from "./recorder.ts";
import { nameOf } from "./words.ts";

export interface Effect {
  /** As the step would record it, such as `created` or `repeated`. `failed` if it would fail, and null if that is not known. */
  outcome: string | null;
  /** The same as a sentence. */
  summary: string;
  /** The issue that exists already, and that the step would act on or leave alone. */
  issue: NamedIssue | null;
  /** In order, with the text as the tracker would get it, but for our hidden markers. */
  writes: PlannedWrite[];
  /** What would be cut, and which texts have invisible characters. */
  warnings: string[];
}

export interface PreviewParts {
  db: Database;
  /** The newest catalogue, whose policy counts. */
  newest: StoredCatalogue;
  settings: Settings;
  trackers: TrackerReader;
}

const ONLY_RECORDED = "This step's tracker only records tasks, so no real issue is opened or changed.";
const OLD_BODY_LEFT_OUT = "Text from the existing issue's body is shown only with the scope approve.";

type Input = JsonObject & IssueRef & ResolveSpec;

/** Null for an action that has no `previews`, and for a step whose input is not complete yet. */
export async function effectOf(parts: PreviewParts, loaded: LoadedRun, step: Step): Promise<Effect | null> {
  const { previews } = actionNamed(step.action);
  if (!previews || !step.input || step.deferred) return null;
  const input = step.input as Input;
  const nothing = { issue: null, writes: [], warnings: [] };
  const unknown = (why: string): Effect => ({
    ...nothing,
    outcome: null,
    summary: `What this would do is not known. ${why}`,
  });
  const sink = parts.trackers.sinks.get(step.tracker);
  if (!sink) return unknown(`The tracker ${step.tracker} is not in this process's ISSUE_SINK.`);

  if (parts.trackers.isLate()) return unknown("The time for looking ahead has run out.");

  const recorder = new WriteRecorder(parts, sink);
  try {
    await requireAllowed(parts, loaded, step, input);
    const context = previewContext(parts, loaded, step, recorder);
    const { outcome, issue: subject } = await actionNamed(step.action).perform(context);
    const issue = outcome === "created" || !subject ? null : recorder.issueRead;
    const summary = (previews[outcome] ?? outcome).replace(/\{(issue|repo)\}/g, (_all, name) =>
      name === "repo" ? input.repo : nameOf(issue ?? subject ?? input),
    );
    const { writes, warnings } = recorder;
    if (kindOf(step.tracker, parts.settings.trackers)?.onlyRecords) warnings.push(ONLY_RECORDED);
    return { outcome, summary, issue, writes, warnings };
  } catch (error) {
    const why = shownError(parts.settings, error);
    if (error instanceof StepFailure || isRefusal(error)) {
      return { ...nothing, outcome: "failed", summary: `This would fail. ${why}` };
    }
    if (error instanceof TrackerError) return unknown(`The tracker ${step.tracker} could not be read: ${why}`);
    if (error instanceof UserError) return unknown(why);
    throw error;
  }
}

/** For those who may not read the body of the issue that exists already. `input` is the step's. */
export function withoutOldBody(effect: Effect, input: JsonObject | null): Effect {
  const carriesOver = effect.outcome === "replaced" && Boolean(input?.carry_over);
  let isCut = false;
  const writes = effect.writes.map((write) => {
    const { removed_from_body, added_to_body, body, ...rest } = write.fields;
    if (carriesOver && write.kind === "open") {
      isCut = true;
      return { ...write, fields: rest };
    }
    if (removed_from_body === undefined) return write;
    isCut = true;
    // The lines that stay between two changes are in both.
    const old = new Set(String(removed_from_body).split("\n"));
    const added = String(added_to_body ?? "")
      .split("\n")
      .filter((line) => !old.has(line))
      .join("\n");
    return { ...write, fields: { ...rest, ...(added && { added_to_body: added }) } };
  });
  return isCut ? { ...effect, writes, warnings: [...effect.warnings, OLD_BODY_LEFT_OUT] } : effect;
}

/** It comes first, so that a preview reads no issue that the policy keeps from the definition. */
async function requireAllowed(parts: PreviewParts, loaded: LoadedRun, step: Step, input: JsonObject): Promise<void> {
  const { newest } = parts;
  const { forges, timeoutMs } = parts.trackers;
  const { run, definition, cause } = loaded;
  const refusal =
    whyNotAllowed(loaded, step, input, newest) ??
    (await findLeak(
      {
        forges,
        timeoutMs,
        around: (_forge, _repo, read) => parts.trackers.inTime(read),
        policy: newest.policy,
        source: definition.source,
        cause,
      },
      { action: step.action, input, tracker: step.tracker, reads: readsOfStep(run, step) },
    ));
  if (refusal) throw new StepFailure(`Refused: ${refusal}.`);
}

/** The part of a step's context that the actions with `previews` use. */
function previewContext(
  parts: PreviewParts,
  loaded: LoadedRun,
  step: Step,
  recorder: WriteRecorder,
): TrackerStep<Input> {
  const { db, settings, trackers } = parts;
  const input = step.input as Input;
  const decide = <Decision>(choose: () => Promise<Decision>): Promise<Decision> => choose();
  const methods: Partial<TrackerStep<Input>> = {
    decide,
    count: async () => {},
    requireApproval: async () => {},
    withTracker: (work) => work(context as TrackerStep<never>),
    takeKey: () => peekAtKey(context),
    existingIssue: () => existingIssue(context),
    changeIssue: (issue: Issue, patch) => recorder.update(issue, patch),
    claimIssue: async (outcome) => !(await isClaimed(db, step, input, outcome)),
    async checkTransfer(issue) {
      if (!(await isElsewhere(context, input.repo, issue))) return;
      await requireAllowed(parts, loaded, step, { ...input, repo: issue.repo });
    },
  };
  const services = { db, settings, sinks: trackers.sinks };
  const context = {
    ...methods,
    services,
    loaded,
    input,
    attempt: { step, decide },
    writer: recorder,
  } as unknown as TrackerStep<Input>;
  return context;
}
