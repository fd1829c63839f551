import { UserError } from "../../../common/errors.ts";
import { type Backtest, backtest, type DefinitionBacktest } from "../../../operations/history/backtest.ts";
import { type Replay, replay } from "../../../operations/history/replay.ts";
import type { Counts, Examples, Tally } from "../../../operations/history/tally.ts";
import { readSince } from "../../../operations/since.ts";
import { configureForges } from "../../../trackers/configure.ts";
import { storeReader } from "../../../worker/context/store-reader.ts";
import { readContext, submissionsAt } from "../../drafts.ts";
import { count, type JsonOption, print, table, when } from "../../output.ts";
import { describeProblems, hasErrors } from "../../problems.ts";
import { readStore, withStore } from "../../store.ts";

const SHOWN = 20;

export function backtestCommand(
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
    const request = { since, context, reader: () => storeReader(store, settings, forges), onProgress: progress.update };
    const parts: Backtest[] = [];
    for (const submission of submissions) parts.push(await backtest(store, { ...submission, ...request }));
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
  const { definition, events, totals, days, issues, steps, errors, synced, notes } = result;
  const always = ["runs", "opened", "repeated", "closed"];
  const columns = (Object.keys(totals) as (keyof Counts)[]).filter(
    (name) => !name.startsWith("waits_") && (always.includes(name) || totals[name] > 0 || synced?.totals[name]),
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
    [describeWaits("Waits", totals), synced && describeWaits("Waits of the synced version", synced.totals)]
      .filter(Boolean)
      .join("\n"),
    ...describeExamples("Issues", issues),
    describeSteps(steps),
    ...(difference?.length === 0 ? ["The synced version opens and closes the same issues."] : []),
    ...(difference ?? ["No version of it is synced."]),
    errors.map((one) => `${one.rule} fails ${count(one.count, "time")}, first at ${one.at}: ${one.reason}`).join("\n"),
    notes.map((note) => `Note: ${note}`).join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function describeWaits(heading: string, counts: Counts): string | null {
  if (counts.waits_started === 0) return null;
  const ended = `${counts.waits_cancelled} cancelled, ${counts.waits_restarted} restarted, ${counts.waits_elapsed} elapsed`;
  return `${heading}: ${counts.waits_started} started, ${ended}, ${counts.waits_open} still open.`;
}

function describeEvents({ tried, echoes, pruned }: Replay["events"]): string {
  return [
    count(tried, "stored event"),
    echoes > 0 && ` and ${echoes} that echo our own writes (these count only for \`cancel_on\` and \`echoes: true\`)`,
    pruned > 0 && `, leaving out ${pruned} pruned`,
  ]
    .filter(Boolean)
    .join("");
}

function describeExamples(heading: string, { count, items }: Examples): string[] {
  if (count === 0) return [];
  const rows = items
    .slice(0, SHOWN)
    .map((one) => [
      when(one.at),
      one.kind,
      one.repo + (one.number ? `#${one.number}` : ""),
      one.title ?? `key ${one.key}`,
      one.reason ?? one.event_id,
    ]);
  const more = count > rows.length ? `\n… and ${count - rows.length} more` : "";
  return [`${heading}:\n${table(["time", "change", "repository", "title", "because of"], rows)}${more}`];
}

function describeSteps({ items, left_out }: Tally["steps"]): string | null {
  if (items.length === 0) return null;
  const rows = items.map((one) => [when(one.at), one.rule, one.action, `${one.repo}#${one.number}`, one.count]);
  const more = left_out > 0 ? `\n… and ${left_out} more` : "";
  return `Steps on existing issues:\n${table(["first time", "rule", "action", "issue", "runs"], rows)}${more}`;
}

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
