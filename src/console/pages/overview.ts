import { formatDuration, SECOND } from "../../common/duration.ts";
import { activity } from "../../operations/activity.ts";
import { type Overview, overview, type Sample } from "../../operations/overview.ts";
import { listRepositories, type RepositoryItem } from "../../operations/repositories/list.ts";
import { listTasks } from "../../operations/tasks.ts";
import { HOLDS } from "../../operations/wait-items.ts";
import { MAX_WAITS_COUNTED, nextWaits } from "../../operations/waits.ts";
import { forgeForHints } from "../../trackers/registry.ts";
import { chart } from "../view/chart.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, eventLink, link } from "../view/links.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";
import { TASK_COLUMNS } from "./tasks.ts";
import { waitsTable } from "./waits.ts";

/** How many tasks and waits it shows. */
const FEW = 5;
/** A run that has been due for longer is not merely in a queue. */
const SLOW_SECONDS = 60;

export async function overviewPage(visit: Visit): Promise<View> {
  const { store, bus, fields } = visit;
  const per = fields.per === "day" ? "day" : "hour";
  const [state, { items }, tasks, waits, repositories] = await Promise.all([
    overview(store, bus),
    activity(store, { per }),
    listTasks(store, { limit: FEW }),
    nextWaits(store, FEW),
    listRepositories(store),
  ]);
  const concerns = [...concernsOf(state), ...repositories.items.flatMap(repositoryConcern)];
  const periods = html`<span class="row periods">
    <a href="./" aria-current="${String(per === "hour")}">24 hours</a>
    <a href="./?per=day" aria-current="${String(per === "day")}">30 days</a></span>`;
  return {
    title: "Overview",
    body: [
      figures(state),
      html`<div class="columns">
        ${ui.card(html`Activity <span class="note">in UTC</span>`, ui.padded(chart(items, per)), periods)}
        ${ui.card(
          "Needs attention",
          concerns.length > 0
            ? ui.padded(html`<ul class="plain-list concerns">${concerns}</ul>`)
            : ui.empty(
                "Nothing needs attention",
                "No schedule is overdue, no synced file is broken and no tracker is down.",
              ),
        )}
      </div>`,
      waits.length > 0 &&
        ui.card(
          "Next waits to end",
          waitsTable(visit, waits),
          link("waits?status=waiting", countedWaits(state.open_waits, "open wait")),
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
  const figure = (href: string, name: string, count: number, tone: string, detail: string): Content =>
    html`<a class="card ${count > 0 && tone}" href="${href}">${name}<strong>${ui.number(count)}</strong>${ui.note(detail)}</a>`;
  return html`<div class="figures">
    ${figure("runs?status=pending", "Backlog", events + backlog.due_runs, "busy", `${ui.counted(events, "event")}, ${ui.counted(backlog.due_runs, "run")}`)}
    ${figure("runs?status=failed", "Failed runs", failed_runs, "bad", ui.counted(tasks.failed, "failed task"))}
    ${figure("approvals?status=pending", "Waiting for approval", pending_approvals, "waiting", ui.counted(tasks.waiting_for_approval, "task"))}
    ${figure("tasks?status=held", "Held tasks", tasks.held, "waiting", "until someone releases them")}
  </div>`;
}

function countedWaits(count: number, noun: string): string {
  return `${count >= MAX_WAITS_COUNTED ? "At least " : ""}${ui.counted(count, noun)}`;
}

function concern(status: string, subject: Content, detail: Content): Content {
  return html`<li><div class="row apart"><span>${subject}</span>${ui.badge(status)}</div>${ui.note(detail)}</li>`;
}

function definitionConcerns<Item extends { id: string }>(
  status: string,
  { count, items }: Sample<Item>,
  detail: (item: Item) => Content,
): Content[] {
  return [
    ...items.map((item) => concern(status, definitionLink(item.id), detail(item))),
    count > items.length && concern(status, `${ui.number(count - items.length)} more`, null),
  ];
}

function repositoryConcern({ id, status, error, problems: [first] }: RepositoryItem): Content[] {
  const cause = status === "broken" && first ? `${first.file}:${first.line}: ${first.message}` : error;
  return cause ? [concern(status, `The repository ${id}`, ui.message(cause))] : [];
}

function concernsOf(state: Overview): Content[] {
  const { backlog, parked, tasks, missed_periods: missed, failing_sources: sources, held_events: held } = state;
  const doctor = ["Run ", ui.code("activity-core doctor"), "."];
  return [
    backlog.bus === null && concern("failing", "NATS does not answer", doctor),
    backlog.oldest_due_seconds > SLOW_SECONDS &&
      concern(
        "overdue",
        `A run has waited ${formatDuration(backlog.oldest_due_seconds * SECOND)} for a worker`,
        doctor,
      ),
    ...state.paused_trackers.map(({ tracker, reason }) =>
      concern("paused", `Writing to ${tracker}`, reason && ui.message(reason)),
    ),
    ...sources.items.map(({ id, since, reason }) =>
      concern("failing", `Reading the ${id}`, ["Since ", ui.exactTime(since), ". ", ui.message(reason)]),
    ),
    sources.count > sources.items.length &&
      concern("failing", `${ui.number(sources.count - sources.items.length)} more`, null),
    held &&
      concern("overdue", ui.counted(held.count, "held event"), [
        `The oldest is about ${held.oldest.place}, since `,
        ui.exactTime(held.oldest.held_at),
        ". ",
        ui.message(held.oldest.reason),
      ]),
    ...state.held_waits.map(({ held_for, count, id, until }) =>
      concern("overdue", countedWaits(count, "wait"), [
        eventLink(id, "The oldest"),
        " was due ",
        ui.relativeTime(until),
        `, and is held for ${HOLDS[held_for]}.`,
      ]),
    ),
    ...definitionConcerns("overdue", state.overdue_schedules, ({ due_at }) => [
      "It was due ",
      ui.relativeTime(due_at),
      ".",
    ]),
    ...definitionConcerns("failing", state.failing_definitions, () => "Its latest runs all failed."),
    ...definitionConcerns("broken", state.broken_definitions, ({ problem }) => ui.message(problem)),
    ...missed.items.map(({ id, from, until, reason }) =>
      concern(until ? "missed" : "failing", `Not caught up in ${id}`, [
        until ? ["From ", ui.exactTime(from), " to ", ui.exactTime(until), ". "] : ["Since ", ui.exactTime(from), ". "],
        ui.message(reason),
      ]),
    ),
    missed.count > missed.items.length &&
      concern("missed", `${ui.number(missed.count - missed.items.length)} more`, null),
    tasks.waiting > 0 &&
      concern(
        "waiting",
        link("tasks?status=pending", ui.counted(tasks.waiting, "task")),
        "For a tracker, a retry or a turn.",
      ),
    parked > 0 &&
      concern("parked", link("parked", ui.counted(parked, "message")), "Not an event, or could not be routed."),
  ].filter(Boolean);
}
