import fc from "fast-check";
import { expect, test } from "vitest";
import { statesOf } from "../../../src/trackers/gitea/catch-up/timeline.ts";

const user = { id: 1, login: "ana" };
const at = (second: number) => new Date(second * 1000).toISOString();
const labelsOf = (ids: Iterable<number>) => [...ids].sort().map((id) => ({ id, name: `label ${id}` }));
const requests = fc.array(
  fc.record({ toggled: fc.uniqueArray(fc.nat(4), { minLength: 1 }), pause: fc.constantFrom(0, 1, 60) }),
  { maxLength: 8 },
);

test("each change of a label is seen with a list that agrees with it, whenever the issue itself was read", () => {
  const property = fc.property(fc.uniqueArray(fc.nat(4)), requests, fc.nat(8), (first, changes, readAfter) => {
    const present = new Set(first);
    const lists = [labelsOf(present)];
    let second = 100;
    const entries = changes.flatMap(({ toggled, pause }, request) => {
      second += pause;
      const written = toggled.map((id) => {
        const body = present.delete(id) ? "" : present.add(id) && "1";
        return { type: "label", user, created_at: at(second), label: labelsOf([id])[0], body, request };
      });
      lists.push(labelsOf(present));
      return written;
    });
    const issue = { user, created_at: at(0), labels: lists[Math.min(readAfter, changes.length)] };

    const { after } = statesOf(issue as any, entries as any, false);
    for (const [index, { label, body, request }] of entries.entries()) {
      expect(after[index].labels.some(({ id }) => id === label.id)).toBe(body === "1");
      const standsAlone = [request, request + 1].every((one) => (changes[one]?.pause ?? 60) > 1);
      if (standsAlone) expect(after[index].labels).toEqual(lists[request + 1]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
