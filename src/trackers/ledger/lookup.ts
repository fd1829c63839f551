import type { TrackerWrite } from "../../store/generated/client.ts";
import type { Lookup } from "../sink.ts";
import { markerOf } from "./marker.ts";

/** What is known of a write when it is sent. */
export type SentWrite = Omit<TrackerWrite, "details" | "is_pull_request" | "result" | "twin_check_at" | "echoed">;

export type Reading = Pick<Lookup, "signal" | "onProgress">;

/** Reads a list. The time-out is for each page: a long list must not make the read fail for ever. */
export async function pageByPage<Found>(
  timeoutMs: number,
  read: (reading: Reading) => Promise<Found>,
  onProgress?: () => Promise<void>,
): Promise<Found> {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(new DOMException("No answer in time", "TimeoutError")), timeoutMs);
  try {
    return await read({
      signal: controller.signal,
      async onProgress() {
        timer.refresh();
        await onProgress?.();
      },
    });
  } finally {
    clearTimeout(timer);
  }
}

/** Looks for what a write made. */
export function lookFor<Found>(
  write: SentWrite,
  timeoutMs: number,
  find: (lookup: Lookup) => Promise<Found>,
  onProgress?: () => Promise<void>,
): Promise<Found> {
  const sought = { marker: markerOf(write.id), since: write.first_sent_at };
  return pageByPage(timeoutMs, (reading) => find({ ...reading, ...sought }), onProgress);
}
