import type { TrackerWrite } from "../../store/generated/client.ts";
import type { Lookup } from "../sink.ts";
import { markerOf } from "./marker.ts";

/** Looks for what a write made. The time-out is for each page: a long list must not make the look fail for ever. */
export async function lookFor<Found>(
  write: TrackerWrite,
  timeoutMs: number,
  find: (lookup: Lookup) => Promise<Found>,
  onProgress?: () => Promise<void>,
): Promise<Found> {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(new DOMException("No answer in time", "TimeoutError")), timeoutMs);
  try {
    return await find({
      marker: markerOf(write.id),
      since: write.first_sent_at,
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
