/** A refusal is a tracker's `permanent` failure: nothing was made, and asking again will not help until a person acts. */
import { TrackerError } from "./sink.ts";

export function refusal(message: string): TrackerError {
  return new TrackerError("permanent", message);
}

export function isRefusal(error: unknown): error is TrackerError {
  return error instanceof TrackerError && error.kind === "permanent";
}

/** For `catch`: a refusal gives what `instead` returns, and any other error is thrown on. */
export function onRefusal<Result>(instead: (refusal: TrackerError) => Result): (error: unknown) => Result {
  return (error) => {
    if (isRefusal(error)) return instead(error);
    throw error;
  };
}
