import { refuse } from "../../common/errors.ts";
import { type EventItem, placeOf } from "../../operations/events.ts";
import type { ExplainedCause } from "../../operations/explain/event.ts";
import { definitionCalled, eventsNamed, explain } from "../../operations/explain/explain.ts";
import type { Outcome } from "../../operations/explain/outcome.ts";
import type { Verdict } from "../../operations/explain/verdict.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, eventLink, link, outsideLink, runLink, withQuery } from "../view/links.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";
import { definitionPage } from "./definitions.ts";
import { parkedColumns, REFUSAL_COLUMNS } from "./events.ts";
import { waitCard, waitNote } from "./waits.ts";

/** There may be thousands of definitions. The rest are found by name. */
const MAX_VERDICTS = 100;
const UNCONCERNED: Outcome[] = ["no_trigger", "not_synced_yet"];

export async function explainPage(visit: Visit): Promise<View> {
  const { store, fields } = visit;
  const { definition } = fields;
  const q = fields.q?.trim();
  if (!q) refuse("Give an issue's URL, a definition, or the id of an event, a delivery, a run, a wait or a task.");
  const named = definitionCalled(await store.catalogues.latest(), q);
  if (named && (await eventsNamed(store.db, q)).length === 0) {
    return { ...(await definitionPage({ ...visit, id: named.id })), section: "definitions" };
  }

  const { id, wait, causes, truncated, refusals, parked, held, notes } = await explain(store, q, { definition });
  const only = causes.length === 1 ? causes[0]?.event : null;
  const shortened = causes.some((cause) => cause.definitions.length > MAX_VERDICTS);
  const view = { oneOfMany: causes.length > 1, withDeleted: Boolean(definition) };
  return {
    title: wait ? `Wait of ${wait.definition}` : (only?.type ?? "Explanation"),
    section: wait ? "waits" : undefined,
    status: wait && ui.badge(wait.status),
    lead: [only && !wait && subjectLine(only), only && !wait ? html`<br>${id}` : id],
    buttons:
      only &&
      canTry(only) &&
      html`<a class="button" href="${withQuery("try", { event: only.id })}">Try a definition on it</a>`,
    body: [
      wait && waitCard(visit, wait),
      truncated &&
        ui.callout("waiting", [
          "There are more than these. The first run and the latest of each kind are shown. ",
          allEventsLink(causes),
        ]),
      notes.map((note) => ui.callout("waiting", ui.message(note))),
      refusals.length > 0 && ui.card("Refused deliveries", ui.table(refusals, REFUSAL_COLUMNS)),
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
      causes.map((cause) => causeCards(cause, id, view)),
    ],
  };
}

function subjectLine(event: EventItem): Content {
  return ui.exact([placeOf(event), event.subject].filter(Boolean).join(" "));
}

function canTry({ status }: EventItem): boolean {
  return status !== "pruned";
}

function allEventsLink(causes: ExplainedCause[]): Content {
  const event = causes.findLast((cause) => cause.event?.number)?.event;
  return event?.repo && link(withQuery("events", { repo: event.repo, number: String(event.number) }), "All its events");
}

function verdictColumns(event: EventItem | null): ui.Columns<Verdict> {
  return {
    Definition: ({ definition }) => definitionLink(definition),
    Outcome: ({ outcome }) => ui.badge(outcome),
    Why: ({ definition, outcome, reason, rules, issues, waits, run }) => [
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
      html`<div class="row note">${[
        run && runLink(run.id, "Run"),
        issues.map((url) => outsideLink(url, issues.length > 1 ? url : "Issue")),
        event &&
          canTry(event) &&
          outcome === "not_matched" &&
          link(withQuery("try", { event: event.id, definition }), "Try a change"),
      ]}</div>`,
    ],
  };
}

/** Deleted definitions are only counted: they pile up, and would bury those that the event concerns. */
function verdictsOf({ event, definitions }: ExplainedCause, withDeleted: boolean): Content {
  const shown = definitions.filter(({ outcome }) => withDeleted || outcome !== "inactive");
  const deleted = definitions.length - shown.length;
  const others = shown.filter(({ outcome }) => UNCONCERNED.includes(outcome));
  const concerned = shown.filter(({ outcome }) => !UNCONCERNED.includes(outcome));
  const rows = (verdicts: Verdict[]): Content => [
    ui.table(verdicts.slice(0, MAX_VERDICTS), verdictColumns(event)),
    verdicts.length > MAX_VERDICTS && ui.padded(ui.note(`${verdicts.length - MAX_VERDICTS} more are not shown.`)),
  ];
  const unconcerned = [
    others.length > 0 && `${ui.counted(others.length, "definition")} not concerned`,
    deleted > 0 && `${ui.number(deleted)} deleted before it arrived`,
  ]
    .filter(Boolean)
    .join(", and ");
  return [
    concerned.length > 0
      ? rows(concerned)
      : ui.padded(`No definition ${deleted > 0 ? "in force " : ""}had a trigger for this event.`),
    others.length > 0 && html`<details class="more"><summary>${unconcerned}</summary>${rows(others)}</details>`,
    others.length === 0 &&
      deleted > 0 &&
      ui.padded(ui.note(`${ui.counted(deleted, "definition")} had been deleted before it arrived.`)),
  ];
}

function causeCards(cause: ExplainedCause, asked: string, view: { oneOfMany: boolean; withDeleted: boolean }): Content {
  const { event, definitions } = cause;
  const verdicts = verdictsOf(cause, view.withDeleted);
  if (!event) return ui.card((view.oneOfMany && definitions[0]?.run?.summary) || "What came of it", verdicts);
  const about = eventFacts(event, cause, asked);
  const attributes = event.status === "pruned" ? ui.note("They have been pruned.") : ui.data(event.attributes);
  if (view.oneOfMany) {
    return ui.card(
      [eventLink(event.id, event.type), html` <span class="quiet">${subjectLine(event)}</span>`],
      [verdicts, html`<details class="more"><summary>Its event</summary>${ui.padded([about, attributes])}</details>`],
      ui.note(ui.exactTime(event.timestamp)),
    );
  }
  return [
    ui.card("What came of it", verdicts),
    html`<div class="columns"><div>${ui.card("Attributes", ui.padded(attributes))}</div><div>${ui.card("Event", ui.padded(about))}</div></div>`,
  ];
}

function eventFacts(event: EventItem, { repeats, echo_of, notes }: ExplainedCause, asked: string): Content {
  return ui.facts({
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
}
