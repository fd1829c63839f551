/** Where a definition's causes stopped, from those that it saw through each clause to its issues. */
import type { DefinitionExplanation, Stage } from "../../operations/explain/definition.ts";
import { type Content, html } from "./html.ts";
import { eventLink } from "./links.ts";
import * as ui from "./parts.ts";

export function funnel({ trigger, rules, totals, covers }: DefinitionExplanation): Content {
  const seen = trigger[0]?.passed ?? 0;
  if (seen === 0) return ui.padded(covers);
  const results = { Runs: totals.runs, "Waits started": totals.waits || undefined, "Tasks created": totals.issues };
  // One cause may open many issues.
  const whole = Math.max(seen, totals.runs, totals.waits, totals.issues);
  const stages = (list: Stage[]): Content => list.map((one) => stage(one, whole));
  return ui.padded([
    html`<table class="funnel">
      <tbody>${stages(trigger)}</tbody>
      ${rules.map(
        ({ rule, current, stages: own }) =>
          html`<tbody><tr><th colspan="3" scope="rowgroup">Rule ${ui.code(rule)}${!current && ", before its conditions changed"}</th></tr>
            ${stages(own)}</tbody>`,
      )}
      <tbody class="tasks"><tr><th colspan="3" scope="rowgroup">What came of it</th></tr>
        ${Object.entries(results).map(([label, count]) => count !== undefined && row(label, count, 0, whole))}</tbody>
    </table>`,
    ui.note(covers),
  ]);
}

function stage({ label, is_clause, passed, stopped, example }: Stage, whole: number): Content {
  const about = [
    is_clause ? ui.code(label) : label,
    example &&
      ui.note([
        `${ui.number(stopped)} stopped here. `,
        eventLink(example.id, "The latest"),
        ": ",
        ui.message(example.reason),
      ]),
  ];
  return row(about, passed, stopped, whole);
}

/** The number says it all, so the bar is hidden from screen readers. Its pale end is what stopped here. */
function row(label: Content, passed: number, stopped: number, whole: number): Content {
  const width = (count: number): string => `${Math.max(count > 0 ? 1 : 0, (100 * count) / whole).toFixed(1)}%`;
  return html`<tr><th scope="row">${label}</th><td>${ui.number(passed)}</td>
    <td aria-hidden="true"><svg height="14"><rect class="stopped" width="${width(passed + stopped)}" height="14" rx="3"/>
      <rect width="${width(passed)}" height="14" rx="3"/></svg></td></tr>`;
}
