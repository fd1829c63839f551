import { refuse } from "../../common/errors.ts";
import { describeAbout, listRefusals, type RefusalItem, seriousRefusals } from "../../operations/deliveries.ts";
import { type ListedEvent, listEvents, listParked, type ParkedItem, placeOf } from "../../operations/events.ts";
import { offer } from "../../operations/offers.ts";
import { forgeForHints } from "../../trackers/registry.ts";
import { button } from "../view/buttons.ts";
import { html } from "../view/html.ts";
import { definitionLink, eventLink, link, withQuery } from "../view/links.ts";
import { list, pageQuery } from "../view/list.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";

const EVENT_COLUMNS: ui.Columns<ListedEvent> = {
  Event: ({ id, type }) => [eventLink(id, type), html`<div class="note clipped">${id}</div>`],
  Subject(event) {
    const repo = placeOf(event);
    return [event.subject && ui.exact(event.subject), repo && ui.note(link(withQuery("events", { repo }), repo))];
  },
  Outcome: ({ outcome, reason, definitions: [first, ...others] }) => [
    html`<span title="${reason}">${ui.badge(outcome)}</span>`,
    first && ui.note([definitionLink(first), others.length > 0 && ` and ${others.length} more`]),
  ],
  Received: ({ received_at }) => ui.relativeTime(received_at),
};

export async function eventsPage(visit: Visit): Promise<View> {
  const { store, fields, settings } = visit;
  const { type, repo } = fields;
  const { eventTypes } = await store.catalogues.latest();
  return {
    title: "Events",
    lead: "What arrived, newest first. Open one to see what each definition made of it.",
    buttons: html`<a class="button" href="refused">Refused deliveries</a><a class="button" href="parked">Parked messages</a>`,
    body: list(visit, {
      page: await listEvents(store, { ...pageQuery(visit), type, repo, number: repo && fields.number }),
      inputs: { repo: "owner/repository", ...(repo && { number: "7" }) },
      filters: { type: eventTypes.keys() },
      columns: EVENT_COLUMNS,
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
  Reason: (one) => [ui.message(one.reason), ui.note(describeAbout(one)), ui.note(one.delivery_id)],
  Source: ({ source }) => html`<span class="short">${source}</span>`,
  Reply: ({ status, harmless }) => html`<span class="badge ${harmless ? "plain" : "bad"}">${status}</span>`,
  Received: ({ received_at }) => ui.relativeTime(received_at),
};

export async function refusedPage(visit: Visit): Promise<View> {
  const { store, fields } = visit;
  if (fields.status && !/^\d{3}$/.test(fields.status)) refuse("The status must be an HTTP status, such as 401.");
  const filter = { source: fields.source, status: fields.status ? Number(fields.status) : undefined };
  const page = await listRefusals(store, { ...pageQuery(visit), ...filter });
  const { counts } = await listRefusals(store, { limit: 1 });
  const serious = fields.source || fields.status || fields.cursor ? [] : await seriousRefusals(store);
  return {
    title: "Refused deliveries",
    lead: "Recent webhooks that gave no event, with the reply that their sender got.",
    body: [
      serious.length > 0 &&
        ui.card(
          "Worth a look",
          ui.table(serious, {
            ...REFUSAL_COLUMNS,
            Kept: ({ source, status, count }) => link(withQuery("refused", { source, status: String(status) }), count),
          }),
          ui.note("The latest of each kind, without pings and events that nothing takes"),
        ),
      list(visit, {
        page,
        filters: {
          source: counts.map(({ source }) => source),
          status: counts.map(({ status }) => String(status)).sort(),
        },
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
    Reason: ({ reason, payload, obstacle }) => [
      ui.message(reason),
      obstacle && ui.note(obstacle.endsWith(reason) ? "It is still not an event, so it cannot be retried." : obstacle),
      html`<details><summary>Message</summary>${ui.verbatim(payload)}</details>`,
    ],
    Parked: ({ parked_at }) => ui.relativeTime(parked_at),
    Decide: ({ id, reason, obstacle }) =>
      html`<div class="row">${button(visit, offer(visit.caller, "retry-parked", id, obstacle ? { reason: obstacle } : null), "Retry")}
        ${button(visit, offer(visit.caller, "discard-parked", id, null), "Discard", { warning: ["The message ", ui.code(id), " is deleted.", ui.note(ui.message(reason))] })}</div>`,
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
