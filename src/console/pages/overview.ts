import { activity } from "../../operations/activity.ts";
import { GLANCE_COUNT, glance, type Overview } from "../../operations/overview.ts";
import { listTasks } from "../../operations/tasks.ts";
import { nextWaits } from "../../operations/waits.ts";
import { forgeForHints } from "../../trackers/registry.ts";
import { chart } from "../view/chart.ts";
import { type Content, html } from "../view/html.ts";
import { link } from "../view/links.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";
import { attentionCard } from "./health.ts";
import { TASK_COLUMNS } from "./tasks.ts";
import { waitsTable } from "./waits.ts";

/** How many tasks and waits it shows. */
const FEW = 5;

export async function overviewPage(visit: Visit): Promise<View> {
  const { store, bus, fields } = visit;
  const per = fields.per === "day" ? "day" : "hour";
  const reading = glance(store, bus);
  const [state, health, { items }, tasks, waits] = await Promise.all([
    reading,
    visit.health(reading),
    activity(store, { per }),
    listTasks(store, { limit: FEW }),
    nextWaits(store, FEW),
  ]);
  const periods = html`<span class="row periods">
    <a href="./" aria-current="${String(per === "hour")}">24 hours</a>
    <a href="./?per=day" aria-current="${String(per === "day")}">30 days</a></span>`;
  return {
    title: "Overview",
    body: [
      figures(state),
      html`<div class="columns tops">
        ${attentionCard(health)}
        ${ui.card(html`Activity <span class="note">in UTC</span>`, ui.padded(chart(items, per)), periods)}
      </div>`,
      waits.length > 0 &&
        ui.card(
          "Next waits to end",
          waitsTable(visit, waits),
          link("waits?status=waiting", capped(state.open_waits, "open wait")),
        ),
      ui.card(
        "Latest tasks",
        tasks.items.length > 0
          ? ui.table(tasks.items, TASK_COLUMNS)
          : ui.empty(
              "No tasks yet",
              "Connect a forge, so that its events arrive here:",
              `activity-core connect ${forgeForHints(visit.settings.knownTrackers)} ORG`,
            ),
        link("tasks", "All tasks"),
      ),
    ],
  };
}

function figures({ backlog, failed_runs, pending_approvals, tasks }: Overview): Content {
  const events = (backlog.bus ?? 0) + backlog.outbox + backlog.sources;
  const figure = (
    href: string,
    name: string,
    count: number,
    tone: string,
    detail: string,
    shown = capped(count),
  ): Content =>
    html`<a class="card ${count > 0 && tone}" href="${href}">${name}<strong>${shown}</strong>${ui.note(detail)}</a>`;
  return html`<div class="figures">
    ${figure("runs?status=pending", "Backlog", events + backlog.due_runs, "busy", `${ui.counted(events, "event")}, ${ui.counted(backlog.due_runs, "run")}${backlog.bus === null ? ", and what is in NATS" : ""}`, ui.number(events + backlog.due_runs))}
    ${figure("runs?status=failed", "Failed runs", failed_runs, "bad", capped(tasks.failed, "failed task"))}
    ${figure("approvals?status=pending", "Waiting for approval", pending_approvals, "waiting", capped(tasks.waiting_for_approval, "task"))}
    ${figure("tasks?status=held", "Held tasks", tasks.held, "waiting", "until someone releases them")}
  </div>`;
}

/** For the figures that `glance` stops counting. */
function capped(count: number, noun?: string): string {
  const text = `${ui.number(count)}${count >= GLANCE_COUNT ? "+" : ""}`;
  return noun ? `${text} ${noun}${count === 1 ? "" : "s"}` : text;
}
