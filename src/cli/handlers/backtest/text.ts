/** A backtest for a terminal. */
import type { EventCounts } from "../../../operations/events.ts";
import type { Backtest, DefinitionBacktest } from "../../../operations/history/backtest.ts";
import type { Counts, Examples, Tally } from "../../../operations/history/tally.ts";
import { count, table, when } from "../../output.ts";
import { describeProblems } from "../../problems.ts";

const SHOWN = 20;
export const NO_CHANGE = "No definition is new or changed. Deleted files are not covered.";
export const SAME_ISSUES = "The synced version opens and closes the same issues.";

export function backtestAsText({ since, problems, definitions }: Backtest): string {
  const parts = [describeProblems(problems), ...definitions.map((one) => describeBacktest(one, since))];
  return parts.filter(Boolean).join("\n\n") || NO_CHANGE;
}

/** The counts that are worth a column. */
export function columnsOf({ totals, synced }: DefinitionBacktest): (keyof Counts)[] {
  const always = ["runs", "opened", "repeated", "closed"];
  return (Object.keys(totals) as (keyof Counts)[]).filter(
    (name) => !name.startsWith("waits_") && (always.includes(name) || totals[name] > 0 || synced?.totals[name]),
  );
}

function describeBacktest(result: DefinitionBacktest, since: string): string {
  const { definition, events, totals, days, issues, steps, errors, synced, notes } = result;
  const columns = columnsOf(result);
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
    steps.items.length > 0 && `Steps on existing issues:\n${describeSteps(steps)}`,
    ...(difference?.length === 0 ? [SAME_ISSUES] : []),
    ...(difference ?? ["No version of it is synced."]),
    describeErrors(errors),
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

export function describeEvents({ tried, echoes, pruned }: EventCounts): string {
  return [
    count(tried, "stored event"),
    echoes > 0 && ` and ${echoes} that echo our own writes (these count only for \`cancel_on\` and \`echoes: true\`)`,
    pruned > 0 && `, leaving out ${pruned} pruned`,
  ]
    .filter(Boolean)
    .join("");
}

function describeExamples(heading: string, examples: Examples): string[] {
  return examples.count > 0 ? [`${heading}:\n${examplesTable(examples)}`] : [];
}

export function examplesTable({ count, items }: Examples): string {
  if (items.length === 0) return "";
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
  return table(["time", "change", "repository", "title", "because of"], rows) + more;
}

export function describeSteps({ items, left_out }: Tally["steps"]): string {
  if (items.length === 0) return "";
  const rows = items.map((one) => [when(one.at), one.rule, one.action, `${one.repo}#${one.number}`, one.count]);
  const more = left_out > 0 ? `\n… and ${left_out} more` : "";
  return table(["first time", "rule", "action", "issue", "runs"], rows) + more;
}

export function describeErrors(errors: Tally["errors"]): string {
  return errors
    .map((one) => `${one.rule} fails ${count(one.count, "time")}, first at ${one.at}: ${one.reason}`)
    .join("\n");
}
