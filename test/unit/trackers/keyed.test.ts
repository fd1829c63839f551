import fc from "fast-check";
import { expect, test } from "vitest";
import { decideResolve, decideUpsert, keyAfter, NEW_KEY, type Observed } from "../../../src/trackers/keyed/decide.ts";
import { isStale, keyCauseOf } from "../../../src/trackers/keyed/order.ts";
import { revise, withTextReplaced } from "../../../src/trackers/keyed/revise.ts";
import { successorBody, withSeenLine } from "../../../src/trackers/keyed/text.ts";
import { markerOf } from "../../../src/trackers/ledger/marker.ts";

const task = (options = {}) => ({ repo: "acme/app", title: "Fails", body: "", labels: [], assignees: [], ...options });
const [OPEN, CLOSED] = (["open", "closed"] as const).map((state) => ({ state, title: "Fails" }));
const time = (hour: number) => Date.parse("2027-01-04T00:00:00Z") + hour * 3_600_000;
const iso = (hour: number) => new Date(time(hour)).toISOString();

/** A cause that happened at that hour. By default it is received at once, and stored in the order of receipt. */
function cause(hour: number, input = {}, { received = hour, attributes = {} } = {}) {
  const events: any = [{ type: "github.workflow.completed", attributes }];
  const stored = { causeOrder: BigInt(Math.round(received * 1e7)), receivedAt: new Date(time(received)) };
  return keyCauseOf({ order: time(hour), ...input }, { kind: "event", now: iso(hour), events }, stored);
}
const at = (hour: number) => cause(hour, {}, { received: 1000 });
const after = (applied) => keyAfter(NEW_KEY, applied, "created");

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
      let key = NEW_KEY;
      let observed: Observed = null;
      let open = 0;
      for (const { hour, fails } of arriving) {
        const outcome = fails
          ? decideUpsert(task(given), key, at(hour), observed)
          : decideResolve(key, at(hour), observed);
        key = keyAfter(key, at(hour), outcome);
        open += { created: 1, reopened: 1, resolved: -1 }[outcome] ?? 0;
        if (outcome !== "stale" && outcome !== "nothing_open") observed = open > 0 ? OPEN : CLOSED;
      }
      expect(open).toBe(Number(arriving.reduce((a, b) => (a.hour > b.hour ? a : b)).fails));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("on_closed decides for an issue that a person closed, and ignore ends with the next recovery", () => {
  const opened = keyAfter(NEW_KEY, at(1), "created");
  const outcomes = ["new", "reopen", "ignore"].map((on_closed) =>
    decideUpsert(task({ on_closed }), opened, at(2), CLOSED),
  );
  expect(outcomes).toEqual(["created", "reopened", "ignored"]);
  const recovered = keyAfter(opened, at(3), decideResolve(opened, at(3), CLOSED));
  expect(decideUpsert(task({ on_closed: "ignore" }), recovered, at(4), CLOSED)).toBe("created");
});

test("causes of the same time go by the order in which they were stored", () => {
  const key = keyAfter(NEW_KEY, { ...at(1), causeOrder: 5n }, "created");
  expect([4n, 6n].map((causeOrder) => decideResolve(key, { ...at(1), causeOrder }, OPEN))).toEqual([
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

test("an order that is a time to come counts as the cause's own time", () => {
  const postdated = cause(5, { order: Date.parse("2072-01-01"), order_is_time: true });
  expect(isStale(after(cause(4)), postdated)).toBe(false);
  expect([cause(6), cause(3, {}, { received: 7 })].map((next) => isStale(after(postdated), next))).toEqual([
    false,
    true,
  ]);
  // A large number is no time.
  const numbered = after(cause(5, { order: 20720101000000 }));
  expect(isStale(numbered, cause(6, { order: 20710101000000 }))).toBe(true);
});

test.each([1, 1000])("so does one of the event's times as a number, in units of %i ms", (unit) => {
  const updated = (hour: number, updated_at: string) =>
    cause(hour, { order: Date.parse(updated_at) / unit }, { received: hour + 1, attributes: { updated_at } });
  const postdated = updated(5, "2072-01-01T00:00:00Z");
  expect(isStale(after(updated(4, iso(4))), postdated)).toBe(false);
  expect([6, 4].map((hour) => isStale(after(postdated), updated(hour, iso(hour))))).toEqual([false, true]);
});

test("a stored time that has not come silences nothing, while a cause that was stored before it stays stale", () => {
  for (const last_scale of ["time", null]) {
    const key = { ...after(cause(5)), last_scale, last_order: time(29) };
    expect([cause(6), cause(4)].map((next) => isStale(key, next))).toEqual([false, true]);
  }
});

test("a time in whole seconds is not older than a moment of the same second", () => {
  expect(isStale(after(cause(5 + 0.7 / 3600)), cause(5, {}, { received: 5.001 }))).toBe(false);
});

test("a rule that changes from times to numbers, or back, goes on", () => {
  const numbered = cause(6, { order: 3 });
  expect(isStale(after(cause(5)), numbered)).toBe(false);
  expect(isStale({ ...after(cause(5)), last_scale: null }, numbered)).toBe(false);
  expect(isStale(after(cause(5, { order: 9e15 })), cause(6))).toBe(false);
});

test("run numbers count within one workflow file, and between files the run that was created later is newer", () => {
  const run = (order: number, workflow_path: string, created: number, ended: number) =>
    cause(ended, { order }, { attributes: { workflow_path, created_at: iso(created) } });
  const passed = after(run(412, "ci.yml", 1, 3));
  // As a release without scales stored it.
  const unscaled = { ...passed, last_scale: null, last_began_at: new Date(time(3)) };
  for (const key of [passed, unscaled]) {
    expect(isStale(key, run(1, "build.yml", 4, 5))).toBe(false);
    expect(isStale(key, run(411, "ci.yml", 0, 5))).toBe(true);
    expect(isStale(key, run(412, "ci.yml", 1, 5))).toBe(false);
    expect(isStale(key, run(413, "ci.yml", 2, 5))).toBe(false);
  }
  expect(isStale(after(run(1, "build.yml", 4, 5)), run(413, "ci.yml", 2, 6))).toBe(true);
});

test("the same order again replaces nothing, and neither does the same title at the same time", () => {
  const outcome = (first, second, title: string) =>
    decideUpsert(task({ on_repeat: "replace", title }), after(first), second, OPEN);
  expect(outcome(cause(1, { order: 7 }), cause(2, { order: 7 }), "Other")).toBe("repeated");
  expect(outcome(cause(1, { order: 7 }), cause(2, { order: 8 }), "Fails")).toBe("replaced");
  expect(["Fails", "Other"].map((title) => outcome(cause(1), cause(1), title))).toEqual(["repeated", "replaced"]);
});

test("our text gives way to new text only where nobody has changed it", () => {
  expect(withTextReplaced("Above\r\n81%\r\nfull\r\n\r\nBelow", "81%\nfull\n", "97% $&")).toBe("Above\n97% $&\n\nBelow");
  expect(withTextReplaced("81% (I looked)", "81%", "97%")).toBeNull();
  expect(withTextReplaced("A note", "", "97%")).toBe("97%\n\nA note");
});

test("a person's ticks are kept under their headings, and ours follow the new text", () => {
  const ours = "## db-1\n- [ ] back up\n## db-2\n- [ ] back up\n- [x] ours\n- [x] undone";
  const theirs = "## db-1  \r\n- [ ] back up\r\n## db-2\r\n- [X] back up\r\n- [x] ours\r\n- [ ] undone\r\n\r\nMine  ";
  const fresh = "## db-2\n- [ ] back up\n- [ ] ours\n- [x] undone\n## db-3\n- [ ] back up";
  expect(withTextReplaced(`${theirs}\n.`, ours, fresh)).toBe(
    "## db-2\n- [x] back up\n- [ ] ours\n- [ ] undone\n## db-3\n- [ ] back up\n\nMine  \n.",
  );
});

test("a revision of our own text gives the new text, also when it is made twice", () => {
  const line = fc.constantFrom("- [ ] a", "- [x] a", "- [ ] b", "  - [ ] c", "## d", "$& e ", "", "```", "> 1. [ ] f");
  const text = fc.array(line, { maxLength: 6 }).map((lines) => ({ title: "T", body: lines.join("\n") }));
  const lines = (body: string) => body.trim().split(/\s*\n/);
  fc.assert(
    fc.property(text, text, (old, fresh) => {
      const known = { asked: old, shown: old };
      const saved = { ...old, body: old.body.replaceAll("\n", " \r\n") };
      const once = revise(saved, known, fresh, { fits: () => true, mayBeDone: false });
      expect([lines(once.body), once.isShown]).toEqual([lines(fresh.body), true]);
      expect(lines(revise(once, known, fresh, { fits: () => true, mayBeDone: true }).body)).toEqual(lines(fresh.body));
      expect(revise(once, once.texts, fresh, { fits: () => true, mayBeDone: false }).isNew).toBe(false);
    }),
    { seed: 1, numRuns: 500 },
  );
});

const carried = (body: string, next = "") =>
  successorBody(next, { link: "#4", body }, true)
    .slice(next.length)
    .replace(/^\s*Carried over from #4:\n\n/, "");

test("only real unticked boxes are carried over, and none that the new body has", () => {
  const body = "- [ ] Again\r\n- [X] Done\r\n* [ ] Left\r\n* [ ] Left\r\n\r\n```\r\n- [ ] @in code\r\n```";
  expect(carried(body, "- [ ] Again")).toBe("- [ ] Left");
  expect(carried("## Week 1\n- [ ] Again", "## Week 2\n- [ ] Again")).toBe("\n\nFollows #4.");
  expect(successorBody("New", { link: "#4", body }, false)).toBe("New\n\nFollows #4.");
});

test.each([
  "- [ ] db-1\n  - [ ] Reboot\n- [ ] db-2\n  - [ ] Reboot",
  "- [x] db-1\n  - [ ] Reboot\n- db-2\n  - [ ] Reboot",
  "## db-1\n\n- [ ] Reboot\n\n## db-2\n\n- [ ] Reboot",
  "db-1:\n\n- [ ] Reboot\n\n**db-2**\n\n- [ ] Reboot",
  "- [ ] Reboot\n  after six\n\n  > Ask first\n\n  ```sh\n  reboot\n\n  # @all\n  ```\n  - it hangs\n    - twice",
])("a box is carried over under its parent and with its notes: %j", (body) => {
  expect(carried(`${body}\n\n${markerOf("a".repeat(32))}`)).toBe(body);
});

test("a box of the new body is carried over for what people added to it, and does not pile up", () => {
  const template = "## Hosts\n\n- [ ] db-1\n  - [ ] Reboot\n- [ ] db-2";
  let body = "## Hosts\n\n- [ ] db-1\n  - [x] Reboot\n  - [ ] Swap the disk\n- [ ] db-2\n  It is slow";
  for (const _ of [1, 2, 3]) {
    expect(carried(body, template)).toBe("## Hosts\n\n- [ ] db-1\n  - [ ] Swap the disk\n- [ ] db-2\n  It is slow");
    body = successorBody(template, { link: "#4", body }, true);
  }
});

test("of any nested list, every unticked box is carried over at its depth", () => {
  const lines = fc.array(fc.record({ depth: fc.nat(4), box: fc.constantFrom("[ ] ", "[x] ", "") }), { maxLength: 20 });
  fc.assert(
    fc.property(lines, (given) => {
      let depth = -1;
      const list = given.map((line, index) => {
        depth = Math.min(line.depth, depth + 1);
        return `${"  ".repeat(depth)}- ${line.box}item ${index}`;
      });
      const unticked = (some: string[]) => some.filter((line) => line.includes("[ ]"));
      expect(unticked(carried(list.join("\n")).split("\n"))).toEqual(unticked(list));
    }),
    { seed: 1, numRuns: 200 },
  );
});
