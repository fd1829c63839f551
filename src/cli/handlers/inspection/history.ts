import { type Replay, replay } from "../../../operations/history/replay.ts";
import { readSince } from "../../../operations/since.ts";
import { count, type JsonOption, print, table } from "../../output.ts";
import { withStore } from "../../store.ts";
import { describeEvents } from "../backtest/text.ts";

const SHOWN = 20;

export function replayCommand(
  events: string[],
  options: JsonOption & { since?: string; definition?: string; dryRun?: boolean },
): Promise<void> {
  const since = options.since === undefined ? undefined : readSince(options.since);
  return withStore(async (store, settings) => {
    print(options, await replay(store, settings, { ...options, events, since }), describeReplay);
  }, options);
}

function describeReplay({ dry_run, events, queued, skipped, items }: Replay): string {
  const rows = ["queued", "skipped"].flatMap((status) =>
    items
      .filter((item) => item.status === status)
      .slice(0, SHOWN)
      .map((item) => [item.event_id, item.definition, item.reason ?? item.run_id ?? "It would run."]),
  );
  const more = queued + skipped > rows.length ? `\n… and ${queued + skipped - rows.length} more` : "";
  const summary = `${dry_run ? "Would queue" : "Queued"} ${count(queued, "run")} and skip${dry_run ? "" : "ped"} ${skipped}`;
  return [
    ...(rows.length > 0 ? [table(["event", "definition", "run"], rows) + more] : []),
    `${summary}, for ${describeEvents(events)}.${queued > 0 && !dry_run ? " `activity-core runs` follows them." : ""}`,
  ].join("\n\n");
}
