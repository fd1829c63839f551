/**
 * A key's id is made of its repository's name, which changes with a rename or a transfer. So its record is also tied to
 * the forge's number for the repository, and moves to whichever name a step comes with.
 */
import type { IssueKey } from "../../store/generated/client.ts";
import { anchorOf } from "../../store/steps.ts";
import type { Repository } from "../../trackers/forge.ts";
import type { KeyRecord } from "../../trackers/keyed/decide.ts";
import { StepWait } from "../../trackers/ledger/attempt.ts";
import { TrackerError } from "../../trackers/sink.ts";
import { forgeNamed } from "../context/reader.ts";
import type { TrackerStep } from "./tracker-step.ts";

type KeyedStep = TrackerStep<{ repo: string; key?: string }>;
export type StoredKey = IssueKey & KeyRecord;

/** The record of the repository that has the step's name today. The step holds `held`, and then holds the result. */
export async function anchoredKey(step: KeyedStep, held: StoredKey): Promise<StoredKey> {
  const { lineage, tracker, decision } = step.attempt.step;
  const repository = decision === null && (await repositoryOf(step, step.input.repo));
  if (!repository) return held;
  const anchor = anchorOf(lineage, tracker, repository.id, step.input.key ?? "");
  if (anchor === held.anchor) return held;

  return step.services.db.$transaction(async (tx) => {
    // Only the attempt that is in charge may move records.
    await step.attempt.update({ waiting_for: null }, tx);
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
      if (moved.count === 0) throw new StepWait("a write to the same key under the repository's other name");
    }
    const key = await tx.issueKey.findUniqueOrThrow({ where });
    if (key.task_id && !key.issue_repo)
      await tx.ledgerStep.updateMany({ where: { id: key.task_id }, data: { repo: repository.full_name } });
    return key as StoredKey;
  });
}

/** Null where there is no forge, or it will not say. A write to a repository that is missing then fails by itself. */
export async function repositoryOf(
  { services, attempt, writer }: TrackerStep<unknown>,
  repo: string,
): Promise<Repository | null> {
  const forge = forgeNamed(services.forges, attempt.step.tracker);
  try {
    return forge ? await writer.call((_sink, call) => forge.getRepository(repo, call)) : null;
  } catch (error) {
    if (error instanceof TrackerError && error.kind === "permanent") return null;
    throw error;
  }
}
