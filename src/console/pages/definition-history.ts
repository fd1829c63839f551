/** What a definition has been doing, for its page. */
import { activityOf } from "../../operations/activity.ts";
import { explainDefinition, type RecentCause } from "../../operations/explain/definition.ts";
import type { StoredDefinition } from "../../store/catalogue.ts";
import { chart } from "../view/chart.ts";
import { funnel } from "../view/funnel.ts";
import { type Content, html } from "../view/html.ts";
import { eventLink, runLink } from "../view/links.ts";
import * as ui from "../view/parts.ts";
import type { Visit } from "../visit.ts";

const RECENT_COLUMNS: ui.Columns<RecentCause> = {
  Cause: ({ id, cause }) => eventLink(id, cause),
  Outcome: ({ outcome }) => ui.badge(outcome),
  Why: ({ reason }) => ui.note(ui.message(reason)),
  When: ({ at }) => ui.relativeTime(at),
};

export async function historyCards(
  { store }: Visit,
  definition: StoredDefinition,
): Promise<Record<"chart" | "funnel" | "recent", Content>> {
  const { items, per } = await activityOf(store, definition);
  const explained = await explainDefinition(store, definition.id);
  const { recent, last_acted: last } = explained;
  const acted = last
    ? html`<div>It ${runLink(last.run, "last acted")} ${ui.relativeTime(last.at)}.${ui.note(ui.message(last.reason))}</div>`
    : html`<div>It has not acted yet.</div>`;
  return {
    chart: ui.card(
      "Last 30 days",
      ui.padded([chart(items, per, ["runs", "tasks", "failed_runs"]), acted]),
      ui.note("UTC"),
    ),
    funnel: ui.card("From causes to issues", funnel(explained)),
    recent: recent.length > 0 && ui.card("What reached it lately", ui.table(recent, RECENT_COLUMNS)),
  };
}
