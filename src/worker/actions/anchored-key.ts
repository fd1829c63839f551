/**
 * A key's id is made of its repository's name, which changes with a rename or a transfer. So its record is also tied to
 * the forge's number for the repository, and moves to whichever name a step comes with.
 */

import type { TrackerStep } from "../../actions/step.ts";
import { StepWait } from "../../engine/step-errors.ts";
import { anchorOf } from "../../engine/steps.ts";
import { noteTask } from "../../engine/tasks.ts";
import type { ResolveSpec } from "../../language/task.ts";
import type { IssueKey } from "../../store/generated/client.ts";
import { type KeyRecord, NEW_KEY } from "../../trackers/keyed/decide.ts";
import { readRepository } from "./transfers.ts";

export type KeyedStep = TrackerStep<ResolveSpec>;
export type StoredKey = IssueKey & KeyRecord;

/** The key's record for the repository that has this name today. The step's lock passes from `held` to that record. */
export async function anchoredKey(step: KeyedStep, held: StoredKey): Promise<StoredKey> {
  const { lineage, tracker, decision } = step.attempt.step;
  const repository = decision === null && (await readRepository(step, step.input.repo));
  if (!repository) return held;
  const anchor = anchorOf(lineage, tracker, repository.id, step.input.key);
  if (anchor === held.anchor) return held;

  return step.services.db.$transaction(async (tx) => {
    // Only the attempt that is in charge may move records.
    await step.attempt.confirm(tx);
    const where = { id: held.id };
    // The name has passed to another repository, and the record of the earlier one waits for that one's next step.
    if (held.anchor) await tx.issueKey.update({ where, data: { id: held.anchor, held_by: null } });
    else await tx.issueKey.delete({ where });

    const kept = held.anchor ? { id: held.id, held_by: held.held_by } : held;
    const { count } = await tx.issueKey.createMany({ data: { ...kept, anchor }, skipDuplicates: true });
    if (count === 0) {
      const moved = await tx.issueKey.updateMany({
        where: { anchor, held_by: null },
        data: { id: held.id, held_by: held.held_by },
      });
      // A step holds the key under the repository's other name.
      if (moved.count === 0) throw new StepWait({ kind: "key", key: held.id });
    }
    const key = await tx.issueKey.findUniqueOrThrow({ where });
    if (key.task_id && !key.issue_repo) await noteTask(tx, key.task_id, { repo: repository.full_name });
    return key as StoredKey;
  });
}

/** The record that `anchoredKey` would give, without moving or making one. */
export async function keyAsAnchored(step: KeyedStep): Promise<StoredKey> {
  const { lineage, tracker, key_id } = step.attempt.step;
  const { issueKey } = step.services.db;
  const id = key_id ?? "";
  const named = await issueKey.findUnique({ where: { id } });
  const repository = await readRepository(step, step.input.repo);
  const anchor = repository && anchorOf(lineage, tracker, repository.id, step.input.key);
  const moved = anchor && anchor !== named?.anchor ? await issueKey.findUnique({ where: { anchor } }) : null;
  const isOfAnother = anchor && named?.anchor && named.anchor !== anchor;
  const blank = {
    ...NEW_KEY,
    held_by: null,
    task_id: null,
    issue_repo: null,
    issue_number: null,
    issue_created_at: null,
  };
  return {
    ...(moved ?? (named && !isOfAnother ? named : blank)),
    id,
    anchor: anchor ?? named?.anchor ?? null,
  } as StoredKey;
}
