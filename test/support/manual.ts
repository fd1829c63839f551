import { expect } from "vitest";
import { type ManualRequest, startManualRun } from "../../src/operations/manual-runs.ts";
import { showRun } from "../../src/operations/runs.ts";
import { ADMIN } from "../../src/store/tokens.ts";
import { fence, markdown } from "./definitions.ts";
import type { Instance } from "./instance.ts";

/** The file of a definition. Its trigger is manual unless `head` gives one. */
export function definitionFile(id: string, head: object, ...rules: object[]) {
  const fences = rules.map((rule, index) => fence("rule", JSON.stringify({ id: `rule${index + 1}`, ...rule })));
  const frontmatter = JSON.stringify({ trigger: { type: "manual" }, ...head });
  return { [`activity-definitions/${id}.md`]: markdown(frontmatter, ...fences) };
}

export function onEvents(...event_type: string[]) {
  return { trigger: { type: "event", event_type } };
}

/** Gives the run's id. */
export async function queue({ store }: Instance, definition: string, params = {}, more: Partial<ManualRequest> = {}) {
  return (await startManualRun(store, { definition, params, caller: ADMIN, ...more })).id;
}

export async function ended({ store, db }: Instance, id: string) {
  await expect.poll(() => db.activityRun.count({ where: { id, finished_at: null } })).toBe(0);
  return showRun(store, id);
}

export async function runByHand(instance: Instance, definition: string, params = {}) {
  return ended(instance, await queue(instance, definition, params));
}

/** Waits until no event is on its way and no run is open. One statement, so that none slips between two counts. */
export async function quiet({ db }: Instance) {
  const busy = () => db.$queryRaw`
    SELECT 1 AS busy FROM event_outbox UNION ALL SELECT 1 FROM held_events
    UNION ALL SELECT 1 FROM activity_runs WHERE finished_at IS NULL`;
  await expect.poll(busy).toEqual([]);
}
