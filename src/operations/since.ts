import { parseDuration } from "../common/duration.ts";
import { messageOf, refuse } from "../common/errors.ts";
import { readInstant } from "../language/calendar/instant.ts";

/** A time as people give it to `--since`: how long ago (`30d`), or a date or time, in UTC unless it has an offset. */
export function readSince(text: string): Date {
  try {
    return new Date(
      /^\d{1,5}(\.\d+)?\s*[a-z]+(\s*\d{1,3}\s*[a-z]+)*$/i.test(text.trim())
        ? Date.now() - parseDuration(text)
        : readInstant(text, "UTC"),
    );
  } catch (error) {
    refuse(`since: ${messageOf(error)}`);
  }
}
