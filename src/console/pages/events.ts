import { listRefusals, type RefusalItem } from "../../operations/deliveries.ts";
import { listEvents, listParked, type ParkedItem, placeOf } from "../../operations/events.ts";
import { offer } from "../../operations/offers.ts";
import { forgeForHints } from "../../trackers/registry.ts";
import { button } from "../view/buttons.ts";
import { html } from "../view/html.ts";
import { eventLink, link } from "../view/links.ts";
import { list, pageQuery } from "../view/list.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";

export async function eventsPage(visit: Visit): Promise<View> {
  const { store, fields, settings } = visit;
  const { eventTypes } = await store.catalogues.latest();
  return {
    title: "Events",
    lead: "What arrived, newest first. Open one to see what each definition made of it.",
    buttons: html`<a class="button" href="refused">Refused deliveries</a><a class="button" href="parked">Parked messages</a>`,
    body: list(visit, {
      page: await listEvents(store, { ...pageQuery(visit), type: fields.type }),
      filters: { type: eventTypes.keys() },
      columns: {
        Event: ({ id, type }) => [eventLink(id, type), ui.note(id)],
        Repository: placeOf,
        Status: ({ status }) => ui.badge(status),
        Received: ({ received_at }) => ui.relativeTime(received_at),
      },
      whenEmpty: ui.empty(
        "No events yet",
        html`Point a forge's webhook at ${ui.code(`${settings.PUBLIC_URL}/webhooks/${forgeForHints(settings.knownTrackers)}`)}, or let this command do it.
          If you sent something, look among the ${link("refused", "refused deliveries")}.`,
        `activity-core connect ${forgeForHints(settings.knownTrackers)} ORG`,
      ),
    }),
  };
}

export const REFUSAL_COLUMNS: ui.Columns<RefusalItem> = {
  Reason: ({ reason, delivery_id }) => [ui.message(reason), ui.note(delivery_id)],
  Source: ({ source }) => html`<span class="short">${source}</span>`,
  Reply: ({ status }) => html`<span class="badge ${status < 400 ? "plain" : "bad"}">${status}</span>`,
  Received: ({ received_at }) => ui.relativeTime(received_at),
};

export async function refusedPage(visit: Visit): Promise<View> {
  const page = await listRefusals(visit.store, { ...pageQuery(visit), source: visit.fields.source });
  return {
    title: "Refused deliveries",
    lead: "Recent webhooks that gave no event, with the reply that their sender got.",
    body: [
      list(visit, {
        page,
        filters: { source: page.counts.map(({ source }) => source) },
        columns: REFUSAL_COLUMNS,
        whenEmpty: ui.empty(
          "Nothing was refused",
          "A delivery that never arrived shows as an error in the forge's hook log.",
        ),
      }),
      page.counts.length > 0 &&
        ui.card(
          "Since the start",
          ui.table(page.counts, {
            Source: (row) => row.source,
            Reply: (row) => row.status,
            Count: (row) => ui.number(row.count),
          }),
        ),
    ],
  };
}

export function parkedColumns(visit: Visit): ui.Columns<ParkedItem> {
  return {
    Reason: ({ reason, payload }) => [
      ui.message(reason),
      html`<details><summary>Message</summary>${ui.verbatim(payload)}</details>`,
    ],
    Parked: ({ parked_at }) => ui.relativeTime(parked_at),
    Decide: ({ id }) =>
      html`<div class="row">${button(visit, offer(visit.caller, "retry-parked", id, null), "Retry")}
        ${button(visit, offer(visit.caller, "discard-parked", id, null), "Discard", { warning: "The message is deleted." })}</div>`,
  };
}

export async function parkedPage(visit: Visit): Promise<View> {
  return {
    title: "Parked messages",
    lead: "Messages on the bus that could not be read as events.",
    body: list(visit, {
      page: await listParked(visit.store, pageQuery(visit)),
      columns: parkedColumns(visit),
      whenEmpty: ui.empty(
        "Nothing is parked",
        "A message that cannot be routed is kept here, so that it blocks no other.",
      ),
    }),
  };
}
