import { UserError } from "../../language/errors.ts";
import type { ExplainedCause } from "../../operations/explain/event.ts";
import { explain } from "../../operations/explain/explain.ts";
import type { Outcome, Verdict } from "../../operations/explain/verdict.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, eventLink, outsideLink, runLink } from "../view/links.ts";
import {
  badge,
  type Columns,
  callout,
  card,
  code,
  codes,
  counted,
  data,
  exactTime,
  facts,
  message,
  note,
  padded,
  table,
  words,
} from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";
import { parkedColumns, REFUSAL_COLUMNS } from "./events.ts";

/** There may be thousands of definitions. The rest are found by name. */
const MAX_VERDICTS = 100;
const UNCONCERNED: Outcome[] = ["no_trigger", "not_synced_yet"];

export async function explainPage(visit: Visit): Promise<View> {
  const { q, definition } = visit.fields;
  if (!q?.trim())
    throw new UserError("Give an event's, a delivery's, a run's or a task's id, or an issue's URL.", "invalid");
  const { id, causes, truncated, refusals, parked } = await explain(visit.store, q, { definition });
  const [first] = causes;
  const shortened = causes.some((cause) => cause.definitions.length > MAX_VERDICTS);
  return {
    title: (causes.length === 1 && first?.event?.type) || "Explanation",
    section: "Events",
    lead: id,
    body: [
      truncated && callout("waiting", "There are more causes than these. The first and the latest are shown."),
      refusals.length > 0 && card("It was refused", table(refusals, REFUSAL_COLUMNS)),
      parked.length > 0 && card("It is parked", table(parked, parkedColumns(visit))),
      (shortened || definition) &&
        html`<form class="filters" action="explain">
          <input type="hidden" name="q" value="${q}"><label for="definition">Only the definition</label>
          <input id="definition" name="definition" value="${definition}"><button>Filter</button>
        </form>`,
      causes.map((cause) => [verdictsCard(cause, causes.length > 1), eventCard(cause, id, causes.length > 1)]),
    ],
  };
}

const VERDICT_COLUMNS: Columns<Verdict> = {
  Definition: ({ definition }) => definitionLink(definition),
  Outcome: ({ outcome }) => badge(outcome),
  Why: ({ reason, rules, issues, run }) => [
    message(reason),
    rules
      .filter((rule) => rule.reason !== reason)
      .map((rule) =>
        note([code(rule.rule), ` ${words(rule.outcome).toLowerCase()}`, rule.reason && [": ", message(rule.reason)]]),
      ),
    run &&
      html`<div class="row note">${runLink(run.id, "Run")}${issues.map((url) => outsideLink(url, issues.length > 1 ? url : "Issue"))}</div>`,
  ],
};

function verdictsCard({ event, definitions }: ExplainedCause, oneOfMany: boolean): Content {
  const others = definitions.filter(({ outcome }) => UNCONCERNED.includes(outcome));
  const concerned = definitions.filter(({ outcome }) => !UNCONCERNED.includes(outcome));
  const rows = (verdicts: Verdict[]): Content => [
    table(verdicts.slice(0, MAX_VERDICTS), VERDICT_COLUMNS),
    verdicts.length > MAX_VERDICTS && padded(note(`${verdicts.length - MAX_VERDICTS} more are not shown.`)),
  ];
  return card(
    (oneOfMany && (event?.type ?? definitions[0]?.run?.summary)) || "What came of it",
    [
      concerned.length > 0 ? rows(concerned) : padded("No definition had a trigger for this event."),
      others.length > 0 &&
        html`<details class="more"><summary>${counted(others.length, "definition")} not concerned</summary>${rows(others)}</details>`,
    ],
    oneOfMany && event && note(exactTime(event.timestamp)),
  );
}

function eventCard({ event, repeats, echo_of, notes }: ExplainedCause, asked: string, oneOfMany: boolean): Content {
  if (!event) return null;
  const about = facts({
    Id: event.id !== asked && code(event.id),
    Publisher: event.publisher,
    Happened: exactTime(event.timestamp),
    Received: exactTime(event.received_at),
    Delivery: event.delivery_id && code(event.delivery_id),
    "Sent again as": codes(repeats),
    "Echo of": echo_of && eventLink(echo_of),
    Revision: event.revision,
    Note: notes.join(" "),
  });
  const attributes = event.status === "pruned" ? note("They have been pruned.") : data(event.attributes);
  if (oneOfMany)
    return html`<details class="card more"><summary>Its event</summary>${padded([about, attributes])}</details>`;
  return html`<div class="columns"><div>${card("Attributes", padded(attributes))}</div><div>${card("Event", padded(about))}</div></div>`;
}
