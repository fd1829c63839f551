import fc from "fast-check";
import { DateTime } from "luxon";
import { expect, test } from "vitest";
import { readTimestamp } from "../../../src/language/events/values.ts";

function read(text) {
  try {
    return readTimestamp(text, "at");
  } catch {
    return null;
  }
}

const digits = (max, length = 2) => fc.noBias(fc.nat(max)).map((number) => String(number).padStart(length, "0"));

test("a time reads as it does in Luxon, and one that does not exist is refused", () => {
  const day = fc.oneof(digits(32), fc.constantFrom("28", "29", "30", "31"));
  const parts = fc.tuple(fc.integer({ min: 1000, max: 3100 }), digits(13), day, digits(25), digits(61), digits(61));
  const property = fc.property(parts, ([year, month, date, ...clock]) => {
    const time = `${year}-${month}-${date}T${clock.join(":")}`;
    for (const text of [`${time}Z`, `${time}+05:30`]) {
      expect(read(text)).toBe(DateTime.fromISO(text, { zone: "utc" }).toISO({ suppressMilliseconds: true }));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
  const days = ["2028-02-29", "2027-02-29", "2027-04-31"];
  expect(days.map((date) => read(`${date}T09:00:00Z`))).toEqual(["2028-02-29T09:00:00Z", null, null]);
});
