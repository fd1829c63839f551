/** What approving would really do, as things stand now. */

import pMap from "p-map";
import { UserError } from "../common/errors.ts";
import { digest } from "../common/json.ts";
import type { Settings } from "../config/settings.ts";
import type { Caller } from "../store/tokens.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { loadRun } from "../worker/load.ts";
import { type Effect, effectOf, withoutOldBody } from "../worker/preview/effect.ts";
import { trackerReader } from "../worker/preview/reader.ts";
import {
  type ApprovalItem,
  type ApprovalStepItem,
  type ApprovalTaskItem,
  showApproval,
  stepsNamed,
} from "./approvals.ts";

export interface PreviewedStep extends ApprovalStepItem {
  /** What it would do now. Null once its task is decided, and where `input` is all that can be said beforehand. */
  effect: Effect | null;
}

export interface PreviewedTask extends Omit<ApprovalTaskItem, "steps"> {
  steps: PreviewedStep[];
}

export interface PreviewedApproval extends Omit<ApprovalItem, "tasks"> {
  tasks: PreviewedTask[];
}

interface Options {
  /** Whether what a tracker has said within the last minute will do. */
  reuse?: boolean;
  /** The ids of the tasks to preview. Default: all that wait. */
  only?: string[];
  /**
   * Who asks, unless it is the command. Without the scope `approve`, they get no text of an existing issue's body, and
   * cannot have the tracker read afresh.
   */
  caller?: Caller;
}

const READS_AT_ONCE = 4;

export async function previewApproval(
  store: CatalogueStore,
  settings: Settings,
  id: string,
  { reuse = false, only, caller }: Options = {},
): Promise<PreviewedApproval> {
  const approves = caller?.scopes.includes("approve") ?? true;
  const approval = await showApproval(store, id);
  const waiting = approval.tasks.filter((task) => task.status === "pending" && (only?.includes(task.id) ?? true));
  const effects = await effectsOf(store, settings, approval.run_id, waiting, reuse || !approves);
  const tasks = approval.tasks.map((task) => ({
    ...task,
    steps: task.steps.map((step) => {
      const effect = effects.get(step.id) ?? null;
      return { ...step, effect: effect && !approves ? withoutOldBody(effect, step.input) : effect };
    }),
  }));
  return { ...approval, tasks };
}

async function effectsOf(
  store: CatalogueStore,
  settings: Settings,
  runId: string,
  tasks: ApprovalTaskItem[],
  reuse: boolean,
): Promise<Map<string, Effect | null>> {
  const effects = new Map<string, Effect | null>();
  if (tasks.length === 0) return effects;
  const steps = await stepsNamed(
    store.db,
    tasks.flatMap((task) => task.steps.map((step) => step.id)),
  );
  const loaded = await loadRun(store, runId);
  const parts = {
    db: store.db,
    newest: await store.catalogues.latest(),
    settings,
    trackers: trackerReader(settings, reuse),
  };
  await pMap(steps, async (step) => effects.set(step.id, await effectOf(parts, loaded, step)), {
    concurrency: READS_AT_ONCE,
  });

  const keys = new Set<string>();
  for (const { id, key_id } of steps) {
    if (!key_id) continue;
    if (keys.has(key_id)) effects.get(id)?.warnings.push(SAME_KEY);
    keys.add(key_id);
  }
  return effects;
}

const SAME_KEY =
  "An earlier step here has the same key. If that is approved too, this one finds the issue as that one leaves it.";

/** Stands for what the task would do, and to which issues. Empty when that is not known. */
export function gistOf({ steps }: PreviewedTask): string {
  if (steps.some(({ effect }) => effect?.outcome === null)) return "";
  return digest(steps.map(({ effect }) => effect && [effect.outcome, effect.issue?.url ?? null])).slice(0, 8);
}

/**
 * Refuses if one of the tasks would now do something else than a person was shown, and gives a warning if that cannot be
 * told. `seen` has each one's gist, by id.
 */
export async function requireAsSeen(
  store: CatalogueStore,
  settings: Settings,
  id: string,
  seen: Map<string, string>,
): Promise<string | undefined> {
  const { tasks } = await previewApproval(store, settings, id, { only: [...seen.keys()] });
  const unchecked: number[] = [];
  for (const [index, task] of tasks.entries()) {
    const [then, now] = [seen.get(task.id), gistOf(task)];
    if (task.status !== "pending" || !then || then === now) continue;
    if (now) {
      const message = `Task ${index + 1} would now do something else than you were shown. Read it again, and then decide.`;
      throw new UserError(message, "conflict");
    }
    unchecked.push(index + 1);
  }
  if (unchecked.length === 0) return undefined;
  const which = unchecked.length === 1 ? `task ${unchecked[0]} still does` : `${unchecked.length} tasks still do`;
  return `The tracker could not be read again, so it was not checked that ${which} what you were shown.`;
}
