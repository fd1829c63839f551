import { listRefusals, type RefusalItem } from "../../operations/deliveries.ts";
import { listEvents, listParked, type ParkedItem } from "../../operations/events.ts";
import { button } from "../view/buttons.ts";
import { html } from "../view/html.ts";
import { eventLink, link } from "../view/links.ts";
import { list, pageQuery } from "../view/list.ts";
import {
  badge,
  type Columns,
  card,
  code,
  empty,
  message,
  note,
  number,
  relativeTime,
  table,
  verbatim,
} from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";

export async function eventsPage(visit: Visit): Promise<View> {
  const { store, fields, settings } = visit;
  const { eventTypes } = await store.catalogues.latest();
  return {
    title: "Events",
    section: "Events",
    lead: "What arrived, newest first. Open one to see what each definition made of it.",
    buttons: html`<a class="button" href="refused">Refused deliveries</a><a class="button" href="parked">Parked messages</a>`,
    body: list(visit, {
      page: await listEvents(store, { ...pageQuery(visit), type: fields.type }),
      filters: { type: eventTypes.keys() },
      columns: {
        Event: ({ id, type }) => [eventLink(id, type), note(id)],
        Repository: ({ attributes }) => attributes.repo_full_name?.toString(),
        Status: ({ status }) => badge(status),
        Received: ({ received_at }) => relativeTime(received_at),
      },
      whenEmpty: empty(
        "No events yet",
        html`Point a forge's webhook at ${code(`${settings.PUBLIC_URL}/webhooks/gitea`)}, or let this command do it.
          If you sent something, look among the ${link("refused", "refused deliveries")}.`,
        "activity-core connect gitea ORG",
      ),
    }),
  };
}

export const REFUSAL_COLUMNS: Columns<RefusalItem> = {
  Reason: ({ reason, delivery_id }) => [message(reason), note(delivery_id)],
  Source: ({ source }) => html`<span class="short">${source}</span>`,
  Reply: ({ status }) => html`<span class="badge ${status < 400 ? "plain" : "bad"}">${status}</span>`,
  Received: ({ received_at }) => relativeTime(received_at),
};

export async function refusedPage(visit: Visit): Promise<View> {
  const page = await listRefusals(visit.store, { ...pageQuery(visit), source: visit.fields.source });
  return {
    title: "Refused deliveries",
    section: "Events",
    lead: "Recent webhooks that gave no event, with the reply that their sender got.",
    body: [
      list(visit, {
        page,
        filters: { source: page.counts.map(({ source }) => source) },
        columns: REFUSAL_COLUMNS,
        whenEmpty: empty(
          "Nothing was refused",
          "A delivery that never arrived shows as an error in the forge's hook log.",
        ),
      }),
      page.counts.length > 0 &&
        card(
          "Since the start",
          table(page.counts, {
            Source: (row) => row.source,
            Reply: (row) => row.status,
            Count: (row) => number(row.count),
          }),
        ),
    ],
  };
}

export function parkedColumns(visit: Visit): Columns<ParkedItem> {
  return {
    Reason: ({ reason, payload }) => [
      message(reason),
      html`<details><summary>Message</summary>${verbatim(payload)}</details>`,
    ],
    Parked: ({ parked_at }) => relativeTime(parked_at),
    Decide: ({ id }) =>
      html`<div class="row">${button(visit, "retry-parked", id, "Retry")}
        ${button(visit, "discard-parked", id, "Discard", { warning: "The message is deleted." })}</div>`,
  };
}

export async function parkedPage(visit: Visit): Promise<View> {
  return {
    title: "Parked messages",
    section: "Events",
    lead: "Messages on the bus that could not be read as events.",
    body: list(visit, {
      page: await listParked(visit.store, pageQuery(visit)),
      columns: parkedColumns(visit),
      whenEmpty: empty(
        "Nothing is parked",
        "A message that cannot be routed is kept here, so that it blocks no other.",
      ),
    }),
  };
}
