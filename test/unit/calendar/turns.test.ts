import { describe, expect, test } from "vitest";
import { resolveDue } from "../../../src/language/calendar/due.ts";
import { causeOf, occurrences } from "../../../src/language/calendar/occurrences.ts";
import { rotationAt } from "../../../src/language/calendar/rotation.ts";
import { ExpressionChecker } from "../../../src/language/definitions/checker.ts";
import { readContextSources } from "../../../src/language/definitions/context-sources.ts";
import { readWith, trigger } from "../../support/calendar.ts";

const timezone = "Europe/Berlin";
const definition = (cron?, days_off?) => ({
  timezone,
  triggers: cron ? [trigger({ type: "cron", cron, timezone, days_off })] : [{ type: "manual" }],
});
const readRotation = (yaml, _path, raw, fileScope) =>
  readContextSources(new ExpressionChecker(yaml, fileScope), [raw])[0];
const read = (more, { triggers } = definition()) =>
  readWith(
    readRotation,
    { name: "turn", type: "rotation", members: ["ana", "ben", "cy"], every: "1w", start: "2027-01-04", ...more },
    { timezone, triggers, context_sources: [] },
  );
const at = (now, more = {}) => rotationAt(read(more).value, { kind: "manual", now, params: {} }, definition());

function holders(scheduled, more, from, until) {
  const { value } = read(more, scheduled);
  return [...occurrences(scheduled.triggers[0], Date.parse(from), Date.parse(until))].map(
    (each) => rotationAt(value, causeOf(each), scheduled).current,
  );
}

describe("rotation", () => {
  test("changes hands at local midnight, in summer too", () => {
    expect(at("2027-01-10T22:59:59Z")).toEqual({ previous: "cy", current: "ana", next: "ben" });
    expect(at("2027-01-10T23:00:00Z").current).toBe("ben");
    expect([at("2027-03-28T21:59:59Z").current, at("2027-03-28T22:00:00Z").current]).toEqual(["cy", "ana"]);
  });

  test("counts months, and runs backwards before its start", () => {
    const monthly = { every: "1mo", start: "2027-01-31" };
    expect(["2027-02-27", "2027-02-28", "2027-03-30", "2027-03-31"].map((day) => at(day, monthly).current)).toEqual([
      "ana",
      "ben",
      "ben",
      "cy",
    ]);
    expect(at("2027-01-01").current).toBe("cy");
  });

  test("an override stands in on its dates and shifts nobody", () => {
    const overrides = [{ from: "2027-01-11", to: "2027-01-12", member: "dee" }];
    expect(at("2027-01-05", { overrides }).next).toBe("dee");
    expect(at("2027-01-12T22:00Z", { overrides })).toEqual({ previous: "ana", current: "dee", next: "cy" });
    expect(at("2027-01-13", { overrides }).current).toBe("ben");
  });

  test.each(["1w", "occurrence"])("a moved occurrence keeps its turn, with every: %s", (every) => {
    const mondays = definition("0 9 * * MON", {
      weekends: true,
      dates: ["2027-01-04", "2027-01-11"],
      move: "previous",
    });
    expect(holders(mondays, { every }, "2026-12-30", "2027-01-26")).toEqual(["ana", "ben", "cy", "ana"]);
  });

  test("a skipped occurrence uses up no turn", () => {
    const weekdays = definition("0 9 * * *", { weekends: true });
    expect(holders(weekdays, { every: "occurrence" }, "2027-01-07", "2027-01-13")).toEqual(["ana", "ben", "cy", "ana"]);
  });

  test.each([
    [{ members: [] }, "cannot be empty"],
    [{ members: "ana, ben" }, "Write a list"],
    [{ every: "occurrence" }, "needs a time trigger"],
    [{ every: "0d" }, "no length"],
    [{ overrides: [{ from: "2027-02-02", to: "2027-02-01", member: "dee" }] }, "is before"],
  ])("%j is refused", (more, why) =>
    expect(read(more).problems).toMatchObject([{ message: expect.stringContaining(why) }]),
  );
});

describe("due", () => {
  const wednesday = "2027-03-23T23:30:00Z";

  test.each([
    ["2027-04-01", "2027-04-01"],
    ["1 April 2027", "2027-04-01"],
    ["2027-04-01T22:30:00Z", "2027-04-02"],
    ["3d", "2027-03-27"],
    ["in 2 weeks", "2027-04-07"],
    ["1mo", "2027-04-24"],
    ["5 working days", "2027-03-31"],
    ["0 business days", "2027-03-24"],
  ])("%s", (text, date) => expect(resolveDue(text, wednesday, definition())).toBe(date));

  test("working days leave out the definition's holidays", () => {
    expect(resolveDue("2 working days", wednesday, definition("@daily", { holidays: "DE" }))).toBe("2027-03-30");
  });

  test.each([
    ["soon", "not a due date"],
    ["01/02/2027", "ambiguous"],
    ["1001 working days", "more than 1000"],
  ])("%s is refused", (text, why) => {
    expect(() => resolveDue(text, wednesday, definition())).toThrow(why);
  });
});
