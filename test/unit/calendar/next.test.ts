import { afterEach, expect, test, vi } from "vitest";
import { next } from "../../../src/cli/handlers/schedules/next.ts";
import { fence, folderWith, markdown } from "../../support/definitions.ts";

const home = process.cwd();
afterEach(() => {
  process.chdir(home);
  vi.restoreAllMocks();
});

function printed(trigger, id, options = {}) {
  const rule = fence("rule", "id: open\ntask: { repo: acme/ops, title: Chore }");
  process.chdir(folderWith({ "activity-definitions/chore.md": markdown(`trigger: ${trigger}`, rule) }));
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  next(id, { from: "2027-01-01", count: 2, ...options });
  return log.mock.calls[0][0];
}

const monthEnd =
  '{ type: cron, cron: "0 9 L 1,3 *", timezone: Europe/Berlin, days_off: { weekends: true, move: previous } }';

test("--json is a list of UTC times", () => {
  expect(JSON.parse(printed(monthEnd, "chore", { json: true }))).toEqual([
    "2027-01-29T08:00:00Z",
    "2027-03-31T07:00:00Z",
  ]);
});

test("the text has the calendar in words, local time, UTC and what was moved", () => {
  const text = printed(monthEnd, "chore");
  expect(text).toContain("chore: At 09:00, on the last day of the month");
  expect(text).toContain("Fri 2027-01-29 09:00  2027-01-29T08:00:00Z  moved from Sun 2027-01-31 09:00");
});

test.each([
  [monthEnd, "choer", 'did you mean "chore"?'],
  ["{ type: manual }", "chore", "has no time trigger"],
  ['{ type: cron, cron: "0 9 * *" }', "chore", /chore\.md:2: .*4 fields/],
])("%s as %s is refused", (trigger, id, why) => expect(() => printed(trigger, id)).toThrow(why));
