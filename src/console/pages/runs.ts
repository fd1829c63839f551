import { RUN_STATUSES } from "../../engine/runs.ts";
import { offer } from "../../operations/offers.ts";
import { describeProgress, type RunItem } from "../../operations/run-items.ts";
import { listRuns } from "../../operations/runs.ts";
import { button } from "../view/buttons.ts";
import { html } from "../view/html.ts";
import { runLink } from "../view/links.ts";
import { list, pageQuery } from "../view/list.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";

export const RUN_COLUMNS: ui.Columns<RunItem> = {
  Run: (run) => [
    runLink(run.id, run.definition),
    ui.note(run.summary),
    ui.trouble({ ...run, error: run.error ?? run.failure }),
  ],
  Status: (run) => ui.badge(run.state),
  Steps: (run) =>
    describeProgress(run)
      .split(", ")
      .map((part) => html`<div class="short">${part}</div>`),
  Started: (run) => ui.relativeTime(run.created_at),
};

export async function runsPage(visit: Visit): Promise<View> {
  const { store, fields } = visit;
  const page = await listRuns(store, { ...pageQuery(visit), status: fields.status, definition: fields.definition });
  const { definitions } = await store.catalogues.latest();
  const retriable = fields.status === "failed" && page.items.some((run) => !run.pruned) && fields.definition;
  return {
    title: "Runs",
    lead: "Each is one definition's answer to an event, a schedule or a request.",
    buttons: retriable && button(visit, offer(visit.caller, "retry", retriable, null), "Retry all of this definition"),
    body: list(visit, {
      page,
      filters: { status: RUN_STATUSES, definition: definitions.keys() },
      columns: RUN_COLUMNS,
      whenEmpty: ui.empty(
        "No runs yet",
        "A run starts when an event may match a rule, or a schedule is due. To start one yourself:",
        "activity-core run ID",
      ),
    }),
  };
}
