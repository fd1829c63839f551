import fc from "fast-check";
import { expect, test } from "vitest";
import { fullCap } from "../../../src/engine/flow/caps.ts";

test("in whatever order steps come, one is held exactly when it would put some hour over the cap", () => {
  const caps = { max_tasks_per_run: 1, max_tasks_per_hour: 3 };
  const minutes = fc.array(fc.oneof(fc.nat(200), fc.constantFrom(0, 59, 60, 119, 120)), { maxLength: 30 });
  fc.assert(
    fc.property(minutes, (all) => {
      const admitted: number[] = [];
      const byMinute = {};
      for (const minute of all) {
        const sorted = [...admitted, minute].sort((a, b) => a - b);
        const over = sorted.some((first, index) => sorted[index + 3] - first < 60);
        expect(fullCap(caps, { inRun: 0, minute, byMinute })).toBe(over ? "max_tasks_per_hour is 3" : null);
        if (over) continue;
        admitted.push(minute);
        byMinute[minute] = (byMinute[minute] ?? 0) + 1;
      }
    }),
    { seed: 1, numRuns: 200 },
  );
});
