import { WAIT_STATUSES } from "../../engine/rule-waits/rows.ts";
import type { WaitItem } from "../../operations/wait-items.ts";
import { cancelWaitOffer, listWaits } from "../../operations/waits.ts";
import { button } from "../view/buttons.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, eventLink, runLink } from "../view/links.ts";
import { list, pageQuery } from "../view/list.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";

export async function waitsPage(visit: Visit): Promise<View> {
  const { store, fields } = visit;
  const { status, definition, run } = fields;
  const page = await listWaits(store, { ...pageQuery(visit), status, definition, run });
  const { definitions } = await store.catalogues.latest();
  return {
    title: "Waits",
    lead: "Rules that act when their time is up, unless something cancels them first.",
    body: list(visit, {
      page,
      filters: { status: WAIT_STATUSES, definition: definitions.keys(), ...(run && { run: [] }) },
      columns: waitColumns(visit),
      whenEmpty: ui.empty("No waits yet", "To have a rule act later, add this to it:", "wait: { for: 30m }"),
    }),
  };
}

export function waitsTable(visit: Visit, waits: WaitItem[]): Content {
  return ui.table(waits, waitColumns(visit));
}

function waitColumns(visit: Visit): ui.Columns<WaitItem> {
  return {
    Wait: (wait) => [waitLink(wait), ui.note([definitionLink(wait.definition), ` › ${wait.rule}`])],
    Status: (wait) => ui.badge(wait.held_for ? "overdue" : wait.status),
    Until: (wait) => ui.exactTime(wait.until),
    End: (wait) => endOf(visit, wait),
  };
}

/** A wait's page is its explanation. */
function waitLink({ id, key }: WaitItem): Content {
  return eventLink(id, html`<bdi>${key ?? id}</bdi>`);
}

/** What ended it, with the way there, or else the button that does. */
function endOf(visit: Visit, wait: WaitItem): Content {
  const { id, key, rule, reason, cancelled_by_event, other_wait, ending_run_id } = wait;
  const next = [
    cancelled_by_event && eventLink(cancelled_by_event, "The event"),
    other_wait && eventLink(other_wait, "That wait"),
    ending_run_id && runLink(ending_run_id, "The run"),
  ];
  const warning = html`The rule ${ui.code(rule)} will not act on the wait <bdi>${key ?? id}</bdi>.`;
  const cancel = button(visit, cancelWaitOffer(visit.caller, wait), "Cancel", { warning });
  return [ui.note(reason && [ui.message(reason), " ", next]), cancel && html`<div class="row">${cancel}</div>`];
}

export function waitNote(wait: WaitItem): Content {
  return ui.note(["Wait ", waitLink(wait), `: ${wait.status}, until `, ui.exactTime(wait.until)]);
}

export function waitCard(visit: Visit, wait: WaitItem): Content {
  return ui.factsCard("Details", {
    Rule: [definitionLink(wait.definition), ` › ${wait.rule}`],
    Key: wait.key && ui.verbatim(wait.key),
    Forge: wait.forge,
    Item: wait.item !== null && ui.datum(wait.item),
    Started: [ui.exactTime(wait.started_at), " ", runLink(wait.run_id, "Run")],
    "In place of": wait.restarts && eventLink(wait.restarts),
    Until: ui.exactTime(wait.until),
    Ended: wait.ended_at && ui.exactTime(wait.ended_at),
    End: endOf(visit, wait),
  });
}
