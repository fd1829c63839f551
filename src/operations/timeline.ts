/** What happened in a run, from its cause to its end. Every entry is made from stored rows, and nothing is estimated. */
import { counted } from "../common/counted.ts";
import { groupBy } from "../common/group-by.ts";
import type { Run } from "../engine/runs.ts";
import { isDropped, isOpen, type Step } from "../engine/steps.ts";
import { waitingFor } from "../engine/waits.ts";
import type { Queries } from "../store/database.ts";
import type { Approval, ApprovalTask, RunDecision } from "../store/generated/client.ts";
import { stateOfRun } from "./run-items.ts";
import type { WaitItem } from "./wait-items.ts";

export interface TimelineEntry {
  /** Stays the same while the run goes on. */
  key: string;
  kind: "cause" | "queue" | "plan" | "step" | "wait" | "decision" | "end";
  title: string;
  detail: string | null;
  /** Of a step, a wait, an approval or the run. */
  status: string | null;
  /** The person who decided. */
  by: string | null;
  at: string;
  /** Null for a moment, and where the start is not stored. For what is `open`, the time so far. */
  duration_ms: number | null;
  open: boolean;
  /** Above 1, the entry stands for that many of the same sort, and lasts from the first to the last. */
  count: number;
  /** What has more to tell. The id of an issue is its URL. */
  subject: { type: "event" | "approval" | "wait" | "issue"; id: string } | null;
}

/** Past this many entries of a kind, those of the same sort are shown as one. */
const MAX_UNFOLDED = 20;

interface Fact extends Pick<TimelineEntry, "key" | "kind" | "title"> {
  detail?: string | null;
  status?: string;
  by?: string | null;
  subject?: TimelineEntry["subject"];
  from: Date;
  /** Missing for a moment, and null while it lasts. */
  to?: Date | null;
  count?: number;
  /** Facts with the same `sort`, status and person can be folded. It completes a title that begins with their number. */
  sort?: string;
}

/** What people decided about a run. */
export interface Decisions {
  controls: RunDecision[];
  approvals: (Approval & { tasks: ApprovalTask[] })[];
}

export async function readDecisions(db: Queries, run_id: string): Promise<Decisions> {
  const query = { where: { run_id }, orderBy: { seq: "asc" } } as const;
  return {
    controls: await db.runDecision.findMany(query),
    approvals: await db.approval.findMany({ ...query, include: { tasks: { orderBy: { position: "asc" } } } }),
  };
}

/** `waits` are those of the run's waits whose words are at hand. */
export async function timelineOf(
  db: Queries,
  run: Run,
  steps: Step[],
  { controls, approvals }: Decisions,
  waits: WaitItem[],
): Promise<TimelineEntry[]> {
  const titles = new Map(steps.map((step) => [step.id, titleOf(step)]));
  const during = [
    ...fold(steps.flatMap(ofStep)),
    ...fold(approvals.map(ofApproval)),
    ...fold(approvals.flatMap((approval) => ofVerdicts(approval, titles))),
    ...fold(controls.flatMap(ofTrouble)),
    ...fold(controls.map(ofControl)),
    ...ofEnd(run, steps),
  ];
  const before = [
    ...fold(await ofCause(db, run)),
    ...(run.ends_wait ? await ofWaits(db, { id: run.ends_wait }, waits) : []),
  ];
  // A wait counts from the time of the cause, and is listed after the planning that started it.
  const started = run.ends_wait ? [] : fold(await ofWaits(db, { run_id: run.id }, waits));
  const now = new Date();
  const inOrder = during.sort((a, b) => a.from.getTime() - b.from.getTime());
  return [...before, ...ofPlanning(run), ...started, ...inOrder].map((fact) => entryOf(fact, now));
}

function entryOf({ from, to, key, kind, title, ...fact }: Fact, now: Date): TimelineEntry {
  return {
    key,
    kind,
    title,
    detail: fact.detail || null,
    status: fact.status ?? null,
    by: fact.by ?? null,
    at: from.toISOString(),
    duration_ms: to === undefined ? null : Math.max((to ?? now).getTime() - from.getTime(), 0),
    open: to === null,
    count: fact.count ?? 1,
    subject: fact.subject ?? null,
  };
}

function fold(facts: Fact[]): Fact[] {
  if (facts.length <= MAX_UNFOLDED) return facts;
  const sorts = groupBy(facts, ({ kind, sort, status, by }) => [kind, sort, status, by].join(" "));
  return [...sorts].map(([key, alike]) => {
    const first = alike.reduce((a, b) => (b.from < a.from ? b : a));
    if (alike.length === 1) return first;
    const last = new Date(alike.reduce((latest, { from, to }) => Math.max(latest, (to ?? from).getTime()), 0));
    const same = <Name extends "detail" | "subject">(name: Name): Fact[Name] =>
      alike.every((fact) => JSON.stringify(fact[name]) === JSON.stringify(first[name])) ? first[name] : undefined;
    const failure = first.status === "failed" ? `The first: ${first.detail}` : null;
    return {
      ...first,
      key,
      title: `${alike.length.toLocaleString("en")} ${first.sort}`,
      detail: same("detail") ?? failure,
      subject: same("subject"),
      to: alike.some(({ to }) => to === null) ? null : last,
      count: alike.length,
    };
  });
}

/** An event lasts from its own time to its receipt. */
async function ofCause(db: Queries, run: Run): Promise<Fact[]> {
  const select = { seq: true, id: true, type: true, timestamp: true, received_at: true, caught_up: true };
  const events = await db.event.findMany({ where: { seq: { in: run.event_seqs } }, select, orderBy: { seq: "asc" } });
  if (events.length === 0) {
    return run.ends_wait
      ? []
      : [{ key: "cause", kind: "cause", title: `Started by ${run.summary}`, from: run.created_at }];
  }
  return events.map(({ seq, id, type, timestamp, received_at, caught_up }) => ({
    key: `event ${seq}`,
    kind: "cause",
    title: `Event ${type}`,
    sort: `events ${type}`,
    detail: `From its own time until it was ${caught_up ? "caught up" : "received"}`,
    subject: { type: "event", id },
    from: new Date(Math.min(timestamp.getTime(), received_at.getTime())),
    to: received_at,
  }));
}

function ofPlanning(run: Run): Fact[] {
  const { created_at, started_at, planned_at, finished_at, outcomes } = run;
  const waiting = run.burst_key === null ? waitingFor(run) : "its burst of events to end";
  const queue: Fact = {
    key: "queue",
    kind: "queue",
    title: "Queued",
    detail: started_at ? null : `Waiting for ${waiting ?? "a worker"}`,
    from: created_at,
    to: started_at ?? finished_at,
  };
  if (!started_at || (!planned_at && finished_at)) return [queue];
  const counts = [...groupBy(outcomes, ({ outcome }) => outcome.replaceAll("_", " "))];
  const detail =
    run.plan_fault ?? counts.map(([outcome, rules]) => `${counted(rules.length, "rule")}: ${outcome}`).join("; ");
  return [queue, { key: "plan", kind: "plan", title: "Rules evaluated", detail, from: started_at, to: planned_at }];
}

function titleOf({ input, rule_id, step_id }: Step): string {
  return typeof input?.title === "string" ? input.title : `${rule_id} › ${step_id}`;
}

/** A step that has not had its turn is no entry, and one that was decided against shows in that decision. */
function ofStep(step: Step): Fact[] {
  const { id, status, started_at, finished_at, issue_url, rule_id, action } = step;
  const from = started_at ?? finished_at;
  if (!from || status === "waiting_for_approval" || (isDropped(step) && step.code === null && !step.error)) return [];
  const undo = step.direction === "undo";
  const waiting = isOpen(step) && waitingFor(step);
  return [
    {
      key: `step ${id}`,
      kind: "step",
      title: `${undo ? "Undo: " : ""}${titleOf(step)}`,
      sort: `${undo ? "undo " : ""}steps of the rule ${rule_id}: ${step.step_id}`,
      detail: step.error ?? (waiting ? `Waiting for ${waiting}` : action),
      status,
      subject: issue_url ? { type: "issue", id: issue_url } : null,
      from,
      to: isOpen(step) ? null : ((started_at && finished_at) ?? undefined),
    },
  ];
}

async function ofWaits(db: Queries, where: { run_id: string } | { id: string }, items: WaitItem[]): Promise<Fact[]> {
  const select = {
    id: true,
    rule_id: true,
    status: true,
    started_at: true,
    until: true,
    ended_at: true,
    ended_by: true,
  };
  const rows = await db.ruleWait.findMany({ where, select, orderBy: { seq: "asc" } });
  const reasons = new Map(items.map(({ id, reason }) => [id, reason]));
  return rows.map(({ id, rule_id, status, started_at, until, ended_at, ended_by }) => ({
    key: `wait ${id}`,
    kind: "wait",
    title: `Wait of the rule ${rule_id}`,
    sort: `waits of the rule ${rule_id}`,
    detail: "id" in where ? null : (reasons.get(id) ?? (ended_at ? null : `Until ${until.toISOString()}`)),
    status,
    by: ended_by,
    subject: { type: "wait", id },
    from: started_at,
    to: ended_at,
  }));
}

function ofApproval({ id, created_at, tasks }: Decisions["approvals"][number]): Fact {
  const open = tasks.some((task) => task.status === "pending");
  return {
    key: `approval ${id}`,
    kind: "wait",
    title: `Approval asked for ${counted(tasks.length, "task")}`,
    sort: "approvals asked for",
    status: open ? "waiting" : undefined,
    subject: { type: "approval", id },
    from: created_at,
    to: open ? null : tasks.reduce((last, { decided_at: at }) => (at && at > last ? at : last), created_at),
  };
}

/** The tasks that were decided at one stroke are one entry. */
function ofVerdicts({ id, tasks }: Decisions["approvals"][number], titles: Map<string, string>): Fact[] {
  const strokes = groupBy(
    tasks,
    ({ status, decided_by, decided_at }) => `${status} ${decided_by} ${Number(decided_at)}`,
  );
  return [...strokes.values()].flatMap(([first, ...others]): Fact[] => {
    if (!first?.decided_at) return [];
    return [
      {
        key: `verdict ${first.id}`,
        kind: "decision",
        title: others.length > 0 ? counted(others.length + 1, "task") : (titles.get(first.id) ?? "1 task"),
        sort: "decisions on tasks",
        detail: first.reason,
        status: first.status,
        by: first.decided_by,
        subject: { type: "approval", id },
        from: first.decided_at,
      },
    ];
  });
}

/** What a decision put an end to: a failure, or the hold of a cap. */
function ofTrouble({ seq, control, since, trouble, decided_at }: RunDecision): Fact[] {
  if (!since) return [];
  const [title, sort] =
    control === "retry" ? ["Failed, until a retry", "failures"] : ["Held by a cap", "holds by a cap"];
  return [{ key: `trouble ${seq}`, kind: "wait", title, sort, detail: trouble, from: since, to: decided_at }];
}

const CONTROL_TITLES: Record<string, string> = {
  retry: "Retried",
  pause: "Paused",
  resume: "Resumed",
  rollback: "Rollback chosen",
  keep: "Work kept",
  cancel: "Cancelled",
  abandon: "Abandoned",
  release: "Released",
  discard: "Discarded",
};

function ofControl({ seq, control, decided_by: by, message: detail, decided_at: from }: RunDecision): Fact {
  const title = CONTROL_TITLES[control] ?? control;
  return { key: `decision ${seq}`, kind: "decision", title, sort: `times: ${title.toLowerCase()}`, detail, by, from };
}

function ofEnd(run: Run, steps: Step[]): Fact[] {
  if (!run.finished_at) return [];
  const status = stateOfRun(run, [...new Set(steps.map((step) => step.status))]);
  return [{ key: "end", kind: "end", title: "The run ended", status, from: run.finished_at }];
}
