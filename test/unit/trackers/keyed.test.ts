import fc from "fast-check";
import { expect, test } from "vitest";
import {
  decideResolve,
  decideUpsert,
  type KeyRecord,
  keyAfter,
  type Observed,
} from "../../../src/trackers/keyed/decide.ts";
import { successorBody, withSeenLine } from "../../../src/trackers/keyed/text.ts";
import { markerOf } from "../../../src/trackers/ledger/marker.ts";

const FRESH: KeyRecord = { state: "none", last_order: null, last_cause_order: null, count: 0, resolved_at: null };
const task = (options = {}) => ({ repo: "acme/app", title: "Fails", body: "", labels: [], assignees: [], ...options });
const at = (hour: number) => ({ order: hour, causeOrder: 1n, now: new Date(hour * 3_600_000) });

test("in whatever order causes arrive, one issue is open exactly if the newest cause is a failure", () => {
  const causes = fc.uniqueArray(fc.record({ hour: fc.nat(100), fails: fc.boolean() }), {
    minLength: 1,
    selector: ({ hour }) => hour,
  });
  const options = fc.record({
    on_repeat: fc.constantFrom("update", "comment", "ignore", "replace"),
    on_closed: fc.constantFrom("new", "reopen", "ignore"),
  });
  fc.assert(
    fc.property(causes, options, (arriving, given) => {
      let key = FRESH;
      let observed: Observed = null;
      let open = 0;
      for (const { hour, fails } of arriving) {
        const outcome = fails
          ? decideUpsert(task(given), key, at(hour), observed)
          : decideResolve(key, at(hour), observed);
        key = keyAfter(key, at(hour), outcome);
        open += { created: 1, reopened: 1, resolved: -1 }[outcome] ?? 0;
        if (outcome !== "stale" && outcome !== "nothing_open") observed = open > 0 ? "open" : "closed";
      }
      expect(open).toBe(Number(arriving.reduce((a, b) => (a.hour > b.hour ? a : b)).fails));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("on_closed decides for an issue that a person closed, and ignore ends with the next recovery", () => {
  const opened = keyAfter(FRESH, at(1), "created");
  const outcomes = ["new", "reopen", "ignore"].map((on_closed) =>
    decideUpsert(task({ on_closed }), opened, at(2), "closed"),
  );
  expect(outcomes).toEqual(["created", "reopened", "ignored"]);
  const recovered = keyAfter(opened, at(3), decideResolve(opened, at(3), "closed"));
  expect(decideUpsert(task({ on_closed: "ignore" }), recovered, at(4), "closed")).toBe("created");
});

test("causes of the same time go by the order in which they were stored", () => {
  const key = keyAfter(FRESH, { ...at(1), causeOrder: 5n }, "created");
  expect([4n, 6n].map((causeOrder) => decideResolve(key, { ...at(1), causeOrder }, "open"))).toEqual([
    "stale",
    "resolved",
  ]);
});

test("a repeat changes only our own line, wherever people have moved it", () => {
  const marker = markerOf("a".repeat(32));
  const twice = withSeenLine(`Text $& more\n\n${marker}`, 2, new Date("2027-01-04T09:00:00Z"));
  expect(twice).toBe(
    `Text $& more\n\n_Seen 2 times, last at 2027-01-04 09:00 UTC._ <!-- activity-core:seen -->\n\n${marker}`,
  );
  const edited = `${twice}\r\nA note`;
  expect(withSeenLine(edited, 3, new Date("2027-01-04T09:00:00Z"))).toBe(edited.replace("Seen 2", "Seen 3"));
});

test("only real unticked boxes are carried over, once", () => {
  const body = "- [ ] Again\r\n- [X] Done\r\n  - [ ] Nested\r\n* [ ] Nested\r\n\r\n```\r\n- [ ] @in code\r\n```";
  expect(successorBody("- [ ] Again", { number: 4, body }, true)).toBe(
    "- [ ] Again\n\nCarried over from #4:\n\n- [ ] Nested",
  );
  expect(successorBody("New", { number: 4, body }, false)).toBe("New\n\nFollows #4.");
});
