import { formatDuration, SECOND } from "../../language/duration.ts";
import { activity } from "../../operations/activity.ts";
import { type Overview, overview, type Sample } from "../../operations/overview.ts";
import { listRepositories, type RepositoryItem } from "../../operations/repositories/list.ts";
import { listTasks } from "../../operations/tasks.ts";
import { chart } from "../view/chart.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, link } from "../view/links.ts";
import {
  badge,
  card,
  code,
  counted,
  empty,
  exactTime,
  message,
  note,
  number,
  padded,
  relativeTime,
  table,
} from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";
import { TASK_COLUMNS } from "./tasks.ts";

const LATEST_TASKS = 5;
/** A run that has been due for longer is not merely in a queue. */
const SLOW_SECONDS = 60;

export async function overviewPage({ store, bus, fields }: Visit): Promise<View> {
  const per = fields.per === "day" ? "day" : "hour";
  const [state, { items }, tasks, repositories] = await Promise.all([
    overview(store, bus),
    activity(store, { per }),
    listTasks(store, { limit: LATEST_TASKS }),
    listRepositories(store),
  ]);
  const concerns = [...concernsOf(state), ...repositories.items.flatMap(repositoryConcern)];
  const periods = html`<span class="row periods">
    <a href="./" aria-current="${String(per === "hour")}">24 hours</a>
    <a href="./?per=day" aria-current="${String(per === "day")}">30 days</a></span>`;
  return {
    title: "Overview",
    section: "Overview",
    body: [
      figures(state),
      html`<div class="columns">
        ${card(html`Activity <span class="note">in UTC</span>`, padded(chart(items, per)), periods)}
        ${card(
          "Needs attention",
          concerns.length > 0
            ? padded(html`<ul class="plain-list concerns">${concerns}</ul>`)
            : empty(
                "Nothing needs attention",
                "No schedule is overdue, no synced file is broken and no tracker is down.",
              ),
        )}
      </div>`,
      card(
        "Latest tasks",
        tasks.items.length > 0
          ? table(tasks.items, TASK_COLUMNS)
          : empty(
              "No tasks yet",
              "Connect a forge, so that its events arrive here:",
              "activity-core connect gitea ORG",
            ),
        link("tasks", "All tasks"),
      ),
    ],
  };
}

function figures({ backlog, failed_runs, pending_approvals, tasks }: Overview): Content {
  const events = (backlog.bus ?? 0) + backlog.outbox;
  const figure = (href: string, name: string, count: number, tone: string, detail: string): Content =>
    html`<a class="card ${count > 0 && tone}" href="${href}">${name}<strong>${number(count)}</strong>${note(detail)}</a>`;
  return html`<div class="figures">
    ${figure("runs?status=pending", "Backlog", events + backlog.due_runs, "busy", `${counted(events, "event")}, ${counted(backlog.due_runs, "run")}`)}
    ${figure("runs?status=failed", "Failed runs", failed_runs, "bad", counted(tasks.failed, "failed task"))}
    ${figure("approvals?status=pending", "Waiting for approval", pending_approvals, "waiting", counted(tasks.waiting_for_approval, "task"))}
    ${figure("tasks?status=held", "Held tasks", tasks.held, "waiting", "until someone releases them")}
  </div>`;
}

function concern(status: string, subject: Content, detail: Content): Content {
  return html`<li><div class="row apart"><span>${subject}</span>${badge(status)}</div>${note(detail)}</li>`;
}

function definitionConcerns<Item extends { id: string }>(
  status: string,
  { count, items }: Sample<Item>,
  detail: (item: Item) => Content,
): Content[] {
  return [
    ...items.map((item) => concern(status, definitionLink(item.id), detail(item))),
    count > items.length && concern(status, `${number(count - items.length)} more`, null),
  ];
}

function repositoryConcern({ id, status, error, problems: [first] }: RepositoryItem): Content[] {
  const cause = status === "broken" && first ? `${first.file}:${first.line}: ${first.message}` : error;
  return cause ? [concern(status, `The repository ${id}`, message(cause))] : [];
}

function concernsOf(state: Overview): Content[] {
  const { backlog, parked, tasks, missed_periods: missed } = state;
  const doctor = ["Run ", code("activity-core doctor"), "."];
  return [
    backlog.bus === null && concern("failing", "NATS does not answer", doctor),
    backlog.oldest_due_seconds > SLOW_SECONDS &&
      concern(
        "overdue",
        `A run has waited ${formatDuration(backlog.oldest_due_seconds * SECOND)} for a worker`,
        doctor,
      ),
    ...state.paused_trackers.map(({ tracker, reason }) =>
      concern("paused", `Writing to ${tracker}`, reason && message(reason)),
    ),
    ...definitionConcerns("overdue", state.overdue_schedules, ({ due_at }) => [
      "It was due ",
      relativeTime(due_at),
      ".",
    ]),
    ...definitionConcerns("failing", state.failing_definitions, () => "Its latest runs all failed."),
    ...definitionConcerns("broken", state.broken_definitions, ({ problem }) => message(problem)),
    ...missed.items.map(({ id, from, until, reason }) =>
      concern(until ? "missed" : "failing", `Not caught up in ${id}`, [
        until ? ["From ", exactTime(from), " to ", exactTime(until), ". "] : ["Since ", exactTime(from), ". "],
        message(reason),
      ]),
    ),
    missed.count > missed.items.length && concern("missed", `${number(missed.count - missed.items.length)} more`, null),
    tasks.waiting > 0 &&
      concern(
        "waiting",
        link("tasks?status=pending", counted(tasks.waiting, "task")),
        "For a tracker, a retry or a turn.",
      ),
    parked > 0 &&
      concern("parked", link("parked", counted(parked, "message")), "Not an event, or could not be routed."),
  ].filter(Boolean);
}
