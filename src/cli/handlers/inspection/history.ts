import { UserError } from "../../../language/errors.ts";
import {
  type Backtest,
  backtest as backtestDrafts,
  type DefinitionBacktest,
} from "../../../operations/history/backtest.ts";
import { type Replay, replay as replayEvents } from "../../../operations/history/replay.ts";
import type { Counts, Examples } from "../../../operations/history/tally.ts";
import { readSince } from "../../../operations/since.ts";
import { contextReader } from "../../../run/context/reader.ts";
import { configureForges } from "../../../trackers/configure.ts";
import { readContext, submissionsAt } from "../../drafts.ts";
import { count, type JsonOption, print, table, when } from "../../output.ts";
import { describeProblems, hasErrors } from "../../problems.ts";
import { readStore, withStore } from "../../store.ts";

const SHOWN = 20;

export function backtest(
  paths: string[],
  options: JsonOption & { since: string; source?: string; context?: string },
): Promise<void> {
  const since = readSince(options.since);
  const context = readContext(options.context);
  return readStore(async (store, settings) => {
    const { submissions, problems } = await submissionsAt(settings, paths, options.source);
    if (submissions.length + problems.length === 0)
      throw new UserError(`There is no definition in ${paths.join(", ")}.`);
    const forges = configureForges(settings);
    const progress = showProgress();
    const request = { since, context, reader: () => contextReader(settings, forges), onProgress: progress.update };
    const parts: Backtest[] = [];
    for (const submission of submissions) parts.push(await backtestDrafts(store, { ...submission, ...request }));
    progress.end();

    const result: Backtest = {
      since: since.toISOString(),
      until: parts.at(-1)?.until ?? new Date().toISOString(),
      problems: [...problems, ...parts.flatMap((part) => part.problems)],
      definitions: parts.flatMap((part) => part.definitions),
    };
    if (hasErrors(result.problems)) process.exitCode = 1;
    print(options, result, ({ problems, definitions }) =>
      [describeProblems(problems), ...definitions.map((one) => describeBacktest(one, result.since))]
        .filter(Boolean)
        .join("\n\n"),
    );
  });
}

/** One line that changes on a terminal, and a line now and then in a log. */
function showProgress(): { update(definition: string, share: number): void; end(): void } {
  const { stderr } = process;
  const clear = stderr.isTTY ? "\r\u001b[K" : "";
  let nextAt = 0;
  return {
    update(definition, share) {
      if (Date.now() < nextAt) return;
      nextAt = Date.now() + (stderr.isTTY ? 100 : 2000);
      stderr.write(`${clear}Backtesting ${definition}: ${Math.floor(share * 100)}%${stderr.isTTY ? "" : "\n"}`);
    },
    end: () => stderr.write(clear),
  };
}

function describeBacktest(result: DefinitionBacktest, since: string): string {
  const { definition, events, totals, days, issues, errors, synced, notes } = result;
  const always = ["runs", "opened", "repeated", "closed"];
  const columns = (Object.keys(totals) as (keyof Counts)[]).filter(
    (name) => always.includes(name) || totals[name] > 0 || synced?.totals[name],
  );
  const row = (label: string, counts: Counts): (string | number)[] => [label, ...columns.map((name) => counts[name])];
  const rows = [
    ...days.map((day) => row(day.day, day)),
    row("in all", totals),
    ...(synced ? [row("synced version", synced.totals)] : []),
  ];
  const difference = synced && [
    ...describeExamples("Only the draft", synced.only_draft),
    ...describeExamples("Only the synced version", synced.only_synced),
  ];
  return [
    `${definition} since ${when(since)}: ${describeEvents(events)}`,
    table(["day", ...columns.map((name) => name.replace("_", " "))], rows),
    ...describeExamples("Issues", issues),
    ...(difference?.length === 0 ? ["The synced version opens and closes the same issues."] : []),
    ...(difference ?? ["No version of it is synced."]),
    errors.map((one) => `${one.rule} fails ${count(one.count, "time")}, first at ${one.at}: ${one.reason}`).join("\n"),
    notes.map((note) => `Note: ${note}`).join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function describeEvents({ tried, echoes, pruned }: Replay["events"]): string {
  const left = [echoes > 0 && `${echoes} that echo our own writes`, pruned > 0 && `${pruned} pruned`].filter(Boolean);
  return `${count(tried, "stored event")}${left.length > 0 ? `, leaving out ${left.join(" and ")}` : ""}`;
}

function describeExamples(heading: string, { count, items }: Examples): string[] {
  if (count === 0) return [];
  const rows = items
    .slice(0, SHOWN)
    .map((one) => [when(one.at), one.kind, one.repo, one.title ?? `key ${one.key}`, one.reason ?? one.event_id]);
  const more = count > rows.length ? `\n… and ${count - rows.length} more` : "";
  return [`${heading}:\n${table(["time", "change", "repository", "title", "because of"], rows)}${more}`];
}

export function replay(
  events: string[],
  options: JsonOption & { since?: string; definition?: string; dryRun?: boolean },
): Promise<void> {
  const since = options.since === undefined ? undefined : readSince(options.since);
  return withStore(async (store, settings) => {
    print(options, await replayEvents(store, settings, { ...options, events, since }), describeReplay);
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
