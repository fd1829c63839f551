/** A draft's backtest beside that of the live version. */
import type { DefinitionBacktest } from "../../operations/history/backtest.ts";
import type { Counts, Examples } from "../../operations/history/tally.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, eventLink } from "../view/links.ts";
import * as ui from "../view/parts.ts";
import { firstOf } from "../view/rehearsal.ts";

const COUNTS: Record<keyof Counts, string> = {
  runs: "Runs",
  opened: "Issues opened",
  reopened: "Issues reopened",
  repeated: "Repeats of an open issue",
  closed: "Issues closed",
  held: "Held by a cap",
  stale: "Too late for their key",
  throttled: "Throttled runs",
  waits_started: "Waits started",
  waits_cancelled: "Waits cancelled",
  waits_restarted: "Waits restarted",
  waits_elapsed: "Waits elapsed",
  waits_open: "Waits still open",
  other_steps: "Other steps",
  instructions: "Questions to a model",
  errors: "Errors",
};

export function backtestResult(result: DefinitionBacktest): [body: Content, aside: Content] {
  const { definition, events, issues, steps, errors, synced, notes } = result;
  const isSame = synced && synced.only_draft.count + synced.only_synced.count === 0;
  const body = [
    synced
      ? html`<div>Beside the live version of ${definitionLink(synced.definition)}.
          ${isSame && "Both open and close the same issues."}</div>`
      : html`<div>No live definition has the id ${ui.code(definition)}, so there is none to compare it with.</div>`,
    totalsTable(result),
    errors.map(({ rule, count, reason, at, event_id }) =>
      ui.callout("bad", [
        ui.code(rule),
        ` fails ${ui.counted(count, "time")}: `,
        ui.message(reason),
        ui.note(["First on ", cause(at, event_id)]),
      ]),
    ),
    synced && [
      examples("Only the draft", synced.only_draft, true),
      examples("Only the live version", synced.only_synced, true),
    ],
    examples("All that the draft does to issues", issues, !synced),
    steps.items.length > 0 &&
      html`<details><summary>Steps on existing issues</summary>${firstOf(
        steps.items,
        "issue",
        ({ action, repo, number, count }) =>
          html`<div class="result"><p>${ui.code(action)} ${repo}#${number}, ${ui.counted(count, "time")}</p></div>`,
      )}</details>`,
    notes.map((note) => ui.note(ui.message(note))),
  ];
  return [ui.padded(body), ui.note(ui.counted(events.tried + events.echoes, "stored event"))];
}

function totalsTable({ totals, synced }: DefinitionBacktest): Content {
  const rows = (Object.keys(COUNTS) as (keyof Counts)[])
    .filter((name) => name === "runs" || name === "opened" || totals[name] > 0 || synced?.totals[name])
    .map((name) => {
      const live = synced?.totals[name] ?? 0;
      const change = totals[name] - live;
      const signed = change === 0 ? "" : `${change > 0 ? "+" : "−"}${ui.number(Math.abs(change))}`;
      return html`<tr><th scope="row">${COUNTS[name]}</th><td>${ui.number(totals[name])}</td>
        ${synced && html`<td>${ui.number(live)}</td><td><strong>${signed}</strong></td>`}</tr>`;
    });
  return html`<table class="numbers">
    <thead><tr><td></td><th scope="col">Draft</th>${synced && html`<th scope="col">Live</th><th scope="col">Change</th>`}</tr></thead>
    <tbody>${rows}</tbody></table>`;
}

function cause(at: string, event: string | null): Content {
  const time = html`<time datetime="${at}">${at.slice(0, 16).replace("T", " ")} UTC</time>`;
  return event === null ? time : eventLink(event, time);
}

const EXAMPLES_SHOWN = 10;

function examples(heading: string, { count, items }: Examples, open: boolean): Content {
  const rows = items.slice(0, EXAMPLES_SHOWN).map(
    ({ kind, repo, number, title, key, reason, at, event_id }) =>
      html`<li>${ui.badge(kind)} <span class="text">${title ?? `key ${key}`}</span>
        ${ui.note([repo, number !== undefined && `#${number}`, " · ", cause(at, event_id), reason && ` · ${reason}`])}</li>`,
  );
  return (
    count > 0 &&
    html`<details${open && html` open`}><summary>${heading}: ${ui.number(count)}</summary>
      <ul class="plain-list">${rows}</ul>${count > rows.length && ui.note(`… and ${ui.number(count - rows.length)} more.`)}</details>`
  );
}
