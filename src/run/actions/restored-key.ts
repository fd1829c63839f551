/** After a restore, a key's record may be behind what the tracker holds. */
import { latestRestore } from "../../trackers/ledger/restores.ts";
import { issueWriteId } from "../../trackers/ledger/writer.ts";
import type { Issue } from "../../trackers/sink.ts";
import type { StoredKey } from "./anchored-key.ts";
import type { TrackerStep } from "./tracker-step.ts";

/** Forges give their times in whole seconds. */
const ROUNDING_MS = 1000;

interface RestoredKey {
  key: StoredKey;
  /** Whether the key's issue shows that it has moved on from the step's cause. */
  outdates(issue: Issue): boolean;
}

/** Gives the key the issue that it had when this cause came. `now` is the cause's time. */
export async function restoredKey(
  { services, attempt, writer, input }: TrackerStep<{ repo: string }>,
  stored: StoredKey,
  now: Date,
): Promise<RestoredKey> {
  const restore = await latestRestore(services.db);
  if (!restore) return { key: stored, outdates: () => false };

  // A step that made an issue before must see what it saw then, and will find its own issue when it goes to write.
  const [own] = await writer.forgotten(input.repo, issueWriteId(attempt.step.id));
  const newest = (await writer.forgotten(input.repo, stored.id)).findLast(
    ({ number }) => number > (stored.issue_number ?? 0) && number < (own?.number ?? Infinity),
  );
  const taken = newest && { task_id: null, issue_number: newest.number, issue_created_at: newest.created_at };
  return {
    key: taken ? { ...stored, ...taken, state: "open", count: 1 } : stored,
    outdates({ number, state, created_at, updated_at }) {
      if (own) return number >= own.number;
      const movedOn = state === "closed" ? Date.parse(updated_at) + ROUNDING_MS : Date.parse(created_at);
      return now < restore.restored_at && now.getTime() < movedOn;
    },
  };
}
