/** A wait that ends at the worst moment: after the step has found that it must wait, and before it has stored that. */
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { Attempt } from "../../../src/engine/attempt.ts";
import { resumeRuns } from "../../../src/engine/pauses.ts";
import { setPaused } from "../../../src/operations/definitions.ts";
import { definitionFile } from "../../support/manual.ts";
import { COMPLETED, createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";

const task = { title: "T", repo: "acme/app" };
const stage = await createStage({
  ...definitionFile("resumed", {}, { task }),
  ...definitionFile("slowly-resumed", {}, { task }),
});
const { db, store, pass } = stage;
afterAll(() => stage.remove());

function beforeWaitIsStored(interfere: () => Promise<unknown>) {
  const { wait } = Attempt.prototype;
  const spy = vi.spyOn(Attempt.prototype, "wait").mockImplementation(async function (waiting) {
    spy.mockRestore();
    await interfere();
    return wait.call(this, waiting);
  });
  onTestFinished(() => spy.mockRestore());
}

async function pausedRun(definition: string) {
  const id = await queueRun(stage, definition);
  await stage.plan(id);
  await setPaused(store, definition, "ana");
  return id;
}

test("a resume reaches the step that is just going to sleep", async () => {
  const [asleep, late] = [await pausedRun("resumed"), await pausedRun("resumed")];
  await pass(asleep);
  expect(await stage.stepOf(asleep)).toMatchObject({ wait_kind: "resume", not_before: expect.any(Date) });

  beforeWaitIsStored(() => setPaused(store, "resumed", null));
  expect(await pass(late)).toMatchObject({ waitMs: 0 });
  for (const id of [asleep, late]) expect(await pass(id)).toMatchObject(COMPLETED);
});

test("so does a resume that has looked for sleepers, and commits only after the step has gone to sleep", async () => {
  const lineage = "slowly-resumed";
  const id = await pausedRun(lineage);
  const blocked = () => db.$queryRaw`
    SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`;
  let passed = false;
  let resuming;
  beforeWaitIsStored(
    () =>
      new Promise<void>((looked) => {
        resuming = db.$transaction(async (tx) => {
          await tx.activityDefinition.updateMany({ where: { lineage }, data: { status: "active", paused_by: null } });
          await resumeRuns(tx, [lineage]);
          looked();
          await expect.poll(async () => passed || (await blocked()).length > 0).toBe(true);
        });
      }),
  );
  const progress = await pass(id);
  passed = true;
  await resuming;
  expect(progress).toMatchObject({ waitMs: 0 });
  expect(await pass(id)).toMatchObject(COMPLETED);
});
