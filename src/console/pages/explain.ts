import { refuse } from "../../common/errors.ts";
import type { ExplainedCause } from "../../operations/explain/event.ts";
import { explain } from "../../operations/explain/explain.ts";
import type { Outcome } from "../../operations/explain/outcome.ts";
import type { Verdict } from "../../operations/explain/verdict.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, eventLink, outsideLink, runLink } from "../view/links.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";
import { parkedColumns, REFUSAL_COLUMNS } from "./events.ts";
import { waitCard, waitNote } from "./waits.ts";

/** There may be thousands of definitions. The rest are found by name. */
const MAX_VERDICTS = 100;
const UNCONCERNED: Outcome[] = ["no_trigger", "not_synced_yet"];

export async function explainPage(visit: Visit): Promise<View> {
  const { q, definition } = visit.fields;
  if (!q?.trim()) refuse("Give an event's, a delivery's, a run's, a wait's or a task's id, or an issue's URL.");
  const { id, wait, causes, truncated, refusals, parked, held } = await explain(visit.store, q, { definition });
  const [first] = causes;
  const shortened = causes.some((cause) => cause.definitions.length > MAX_VERDICTS);
  return {
    title: wait ? `Wait of ${wait.definition}` : (causes.length === 1 && first?.event?.type) || "Explanation",
    status: wait && ui.badge(wait.status),
    lead: id,
    body: [
      wait && waitCard(visit, wait),
      truncated && ui.callout("waiting", "There are more causes than these. The first and the latest are shown."),
      refusals.length > 0 && ui.card("It was refused", ui.table(refusals, REFUSAL_COLUMNS)),
      parked.length > 0 && ui.card("It is parked", ui.table(parked, parkedColumns(visit))),
      held.map(({ type, place, held_at, reason }) =>
        ui.callout("waiting", [
          `${type} of ${place} has been held since `,
          ui.exactTime(held_at),
          ". ",
          ui.message(reason),
        ]),
      ),
      (shortened || definition) &&
        html`<form class="filters" action="explain">
          <input type="hidden" name="q" value="${q}"><label for="definition">Only the definition</label>
          <input id="definition" name="definition" value="${definition}"><button>Filter</button>
        </form>`,
      causes.map((cause) => [verdictsCard(cause, causes.length > 1), eventCard(cause, id, causes.length > 1)]),
    ],
  };
}

const VERDICT_COLUMNS: ui.Columns<Verdict> = {
  Definition: ({ definition }) => definitionLink(definition),
  Outcome: ({ outcome }) => ui.badge(outcome),
  Why: ({ reason, rules, issues, waits, run }) => [
    ui.message(reason),
    rules
      .filter((rule) => !rule.reason || !reason.endsWith(rule.reason))
      .map((rule) =>
        ui.note([
          ui.code(rule.rule),
          ` ${ui.words(rule.outcome).toLowerCase()}`,
          rule.reason && [": ", ui.message(rule.reason)],
        ]),
      ),
    waits.map(waitNote),
    run &&
      html`<div class="row note">${runLink(run.id, "Run")}${issues.map((url) => outsideLink(url, issues.length > 1 ? url : "Issue"))}</div>`,
  ],
};

function verdictsCard({ event, definitions }: ExplainedCause, oneOfMany: boolean): Content {
  const others = definitions.filter(({ outcome }) => UNCONCERNED.includes(outcome));
  const concerned = definitions.filter(({ outcome }) => !UNCONCERNED.includes(outcome));
  const rows = (verdicts: Verdict[]): Content => [
    ui.table(verdicts.slice(0, MAX_VERDICTS), VERDICT_COLUMNS),
    verdicts.length > MAX_VERDICTS && ui.padded(ui.note(`${verdicts.length - MAX_VERDICTS} more are not shown.`)),
  ];
  return ui.card(
    (oneOfMany && (event?.type ?? definitions[0]?.run?.summary)) || "What came of it",
    [
      concerned.length > 0 ? rows(concerned) : ui.padded("No definition had a trigger for this event."),
      others.length > 0 &&
        html`<details class="more"><summary>${ui.counted(others.length, "definition")} not concerned</summary>${rows(others)}</details>`,
    ],
    oneOfMany && event && ui.note(ui.exactTime(event.timestamp)),
  );
}

function eventCard({ event, repeats, echo_of, notes }: ExplainedCause, asked: string, oneOfMany: boolean): Content {
  if (!event) return null;
  const about = ui.facts({
    Id: event.id !== asked && ui.code(event.id),
    Publisher: event.publisher,
    Forge: event.forge,
    Happened: ui.exactTime(event.timestamp),
    Received: ui.exactTime(event.received_at),
    Delivery: event.delivery_id && ui.code(event.delivery_id),
    "Sent again as": ui.codes(repeats),
    "Echo of": echo_of && eventLink(echo_of),
    Revision: event.revision,
    Note: notes.join(" "),
  });
  const attributes = event.status === "pruned" ? ui.note("They have been pruned.") : ui.data(event.attributes);
  if (oneOfMany)
    return html`<details class="card more"><summary>Its event</summary>${ui.padded([about, attributes])}</details>`;
  return html`<div class="columns"><div>${ui.card("Attributes", ui.padded(attributes))}</div><div>${ui.card("Event", ui.padded(about))}</div></div>`;
}
