import type { PageQuery } from "../../../operations/paging.ts";
import { backfill, cancelScheduled, listSchedules, type ScheduleItem } from "../../../operations/schedules.ts";
import { count, type JsonOption, print, wayToNextPage } from "../../output.ts";
import { readStore, withStore, writeSchedules } from "../../store.ts";

export async function schedules(options: JsonOption & PageQuery): Promise<void> {
  print(options, await readStore((store) => listSchedules(store, options)), ({ items, next }) => {
    if (items.length === 0) return "No synced definition has a time trigger.";
    return items.map(describeSchedule).join("\n\n") + wayToNextPage(next);
  });
}

const WHY_SKIPPED = { missed: "missed", changed: "the calendar was changed", stopped: "the definition was stopped" };

function describeSchedule({ id, status, description, next_at, next_local, last_at, skipped }: ScheduleItem): string {
  return [
    `${id}: ${status}`,
    `  ${description}`,
    ...(next_at ? [`  ${status === "overdue" ? "due " : "next"}     ${next_local} local, ${next_at}`] : []),
    ...(last_at ? [`  last     ${last_at}`] : []),
    ...skipped.slice(0, 3).map((skip) => {
      const period = skip.count === 1 ? skip.from : `${skip.count} from ${skip.from} to ${skip.to}`;
      return `  skipped  ${period} (${WHY_SKIPPED[skip.reason]})`;
    }),
  ].join("\n");
}

export function backfillPeriod(
  id: string,
  options: JsonOption & { from: string; to: string; dryRun?: boolean },
): Promise<void> {
  return withStore(async (store) => {
    print(options, await backfill(store, id, options), ({ items, already_ran }) => {
      if (items.length + already_ran === 0) return `${id} has no past occurrence in that period.`;
      const summary = `${options.dryRun ? "Dry run: would queue" : "Queued"} ${count(items.length, "run")}`;
      return [...items.map((run) => `${run.at}  ${run.id}`), `${summary}; ${already_ran} ran before.`].join("\n");
    });
  }, options);
}

export function cancelOneOff(id: string, options: JsonOption): Promise<void> {
  return withStore(async (store, settings) => {
    print(options, await cancelScheduled(store, id), ({ at }) => `${id} is cancelled, and will not fire at ${at}.`);
    await writeSchedules(store, settings);
  });
}
