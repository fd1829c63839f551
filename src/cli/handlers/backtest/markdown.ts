/**
 * A backtest as a pull request's comment. Text from files and events stands only in code fences, where a forge makes no
 * mention, link or markup of it. A comment may have more readers than the events had, so by default what is not known to
 * be public is only counted.
 */
import type { Backtest, DefinitionBacktest } from "../../../operations/history/backtest.ts";
import type { Counts, Examples, Moment } from "../../../operations/history/tally.ts";
import { count } from "../../output.ts";
import { problemLine } from "../../problems.ts";
import {
  columnsOf,
  describeErrors,
  describeEvents,
  describeSteps,
  examplesTable,
  NO_CHANGE,
  SAME_ISSUES,
} from "./text.ts";

/** By this a job finds its earlier comment, to edit it. */
const MARKER = "<!-- activity-core backtest -->";
/** GitHub takes 65,536 characters, the fewest of the forges. */
const MAX_LENGTH = 60_000;
const MAX_FENCE = 6000;
const MAX_LINE = 500;
const WITHHELD = "What may come from a private repository is counted and not shown. `--show-private` shows it.";

export function backtestAsMarkdown({ since, until, problems, definitions }: Backtest, showPrivate = false): string {
  const parts = [
    `${MARKER}\n## Backtest from ${since.slice(0, 10)} to ${until.slice(0, 10)}`,
    ...fenced(`**${count(problems.length, "problem")}**`, problems.map(problemLine).join("\n")),
    ...(definitions.length + problems.length === 0 ? [NO_CHANGE] : []),
  ];
  // Those that act differently come first, so that they are not the ones left out.
  const sections = definitions
    .toSorted((a, b) => Number(differs(b)) - Number(differs(a)))
    .map((result) => section(result, showPrivate));
  const leftOut = (number: number): string =>
    `Left out for lack of room: ${count(number, "definition")}. Give their paths to \`activity-core backtest\`.`;
  let room = MAX_LENGTH - [...parts, leftOut(sections.length)].join("\n\n").length - 1;
  for (const [index, text] of sections.entries()) {
    room -= text.length + 2;
    if (room < 0) return [...parts, leftOut(sections.length - index)].join("\n\n");
    parts.push(text);
  }
  return parts.join("\n\n");
}

function differs({ synced }: DefinitionBacktest): boolean {
  return !synced || synced.only_draft.count + synced.only_synced.count > 0;
}

function section(result: DefinitionBacktest, showPrivate: boolean): string {
  const { definition, events, totals, issues, steps, errors, synced, notes } = result;
  const columns = columnsOf(result);
  const line = (cells: (string | number)[]): string => `| ${cells.join(" | ")} |`;
  const row = (label: string, counts: Counts): string => line([label, ...columns.map((name) => counts[name])]);
  const mayShow = (one: Moment): boolean => showPrivate || one.public;
  function listed(heading: string, { count, items }: Examples): string[] {
    if (count === 0) return [];
    const [line, text] = [`**${heading}: ${count}**`, examplesTable({ count, items: items.filter(mayShow) })];
    return text ? fenced(line, text) : [line];
  }
  const shownErrors = errors.map((one) => (mayShow(one) ? one : { ...one, reason: "(not shown)" }));
  const shownSteps = steps.items.filter(mayShow);
  const moreSteps = steps.left_out + steps.items.length - shownSteps.length;
  const stepsText =
    describeSteps({ items: shownSteps, left_out: moreSteps }) || (moreSteps > 0 ? `${moreSteps} not shown` : "");
  const examples = synced ? [...synced.only_draft.items, ...synced.only_synced.items] : issues.items;
  return [
    // An id has only letters, digits and `-_.`.
    `### \`${definition}\``,
    `Tried on ${describeEvents(events)}.`,
    [
      line(["version", ...columns.map((name) => name.replace("_", " "))]),
      line(["---", ...columns.map(() => "--:")]),
      row("this change", totals),
      ...(synced ? [row("synced", synced.totals)] : []),
    ].join("\n"),
    ...(synced
      ? [
          ...listed("Only with this change", synced.only_draft),
          ...listed("Only with the synced version", synced.only_synced),
        ]
      : ["No version of it is synced.", ...listed("Issues", issues)]),
    ...(differs(result) ? [] : [SAME_ISSUES]),
    ...fenced("**Errors**", describeErrors(shownErrors)),
    ...folded("Steps on existing issues", stepsText),
    ...([...examples, ...errors, ...steps.items].every(mayShow) ? [] : [WITHHELD]),
    ...folded("What this backtest cannot know", notes.join("\n")),
  ].join("\n\n");
}

function folded(summary: string, text: string): string[] {
  return text ? [...fenced(`<details><summary>${summary}</summary>`, text), "</details>"] : [];
}

/** Nothing for an empty text. */
function fenced(heading: string, text: string): string[] {
  if (!text) return [];
  const lines = text
    .split("\n")
    .map((line) => (line.length > MAX_LINE ? `${line.slice(0, MAX_LINE).toWellFormed()}…` : line));
  let length = 0;
  const shown = lines.filter((line) => {
    length += line.length + 1;
    return length <= MAX_FENCE;
  });
  if (shown.length < lines.length) shown.push(`… and ${count(lines.length - shown.length, "more line")}`);
  // A zero-width space keeps the text from ending the fence, and from programs that read a comment without parsing it.
  const inert = shown.join("\n").replace(/`(?=``)|@(?=\w)|<(?=!--)/g, "$&\u200b");
  return [heading, `\`\`\`text\n${inert}\n\`\`\``];
}
