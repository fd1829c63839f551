import fc from "fast-check";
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

test("a time reads the same with Z as with +00:00, and a day that does not exist is refused with both", () => {
  const day = fc.oneof(digits(32), fc.constantFrom("28", "29", "30", "31"));
  const parts = fc.tuple(digits(3100, 4), digits(13), day, digits(25), digits(61), digits(61));
  const property = fc.property(parts, ([year, month, date, ...clock]) => {
    const time = `${year}-${month}-${date}T${clock.join(":")}`;
    expect(read(`${time}Z`)).toBe(read(`${time}+00:00`));
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
  const days = ["2028-02-29", "2027-02-29", "2027-04-31"];
  expect(days.map((date) => read(`${date}T09:00:00Z`))).toEqual(["2028-02-29T09:00:00Z", null, null]);
});
