/**
 * One worker's turn at a step, with the step's transitions into and out of `sending`. Any step may be started twice;
 * the lease and the attempt number keep one attempt in charge.
 */
import { backoffMs, inMs } from "../common/backoff.ts";
import { MINUTE } from "../common/duration.ts";
import type { JsonObject } from "../common/json.ts";
import { CLEANUP_RULE } from "../language/plan.ts";
import type { Database, Queries } from "../store/database.ts";
import { type LedgerStep, Prisma } from "../store/generated/client.ts";
import { rowUpdater } from "../store/rows.ts";
import { locking, rowOfEach, together } from "../store/together.ts";
import { wakeNextInLine } from "./key-queue.ts";
import { DEFINITION_IS_PAUSED, isResumed } from "./pauses.ts";
import { runCancelled, type StepFailure, StepWait, Superseded } from "./step-errors.ts";
import type { Sent, Step } from "./steps.ts";
import { waitColumns } from "./waits.ts";

export interface Ledger {
  db: Database;
  /** The longest that one call to a tracker may take. */
  timeoutMs: number;
}

type IssueColumns = Pick<Step, "repo" | "issue_number" | "issue_url" | "issue_state">;
type StepResultColumns = Partial<Pick<Step, "outcome" | "code" | "output" | "warnings" | "undo"> & IssueColumns>;
type Change = Partial<LedgerStep>;
type Commit = (tx: Queries) => Promise<unknown>;

const RENEW_AFTER_MS = 4000;
const LEASE_MARGIN_MS = RENEW_AFTER_MS + 2000;
/** The end of a pause wakes the step. This is for a step whose worker dies at that very moment. */
const RECHECK_PAUSE_MS = 10 * MINUTE;

/** Why `step` of `run` may send nothing new. A cancellation stops no cleanup, and a definition's pause no undoing. */
type Stop = "cancelled" | "continue" | "resume" | null;
const STOP = Prisma.sql`CASE
  WHEN run.cancelled AND step.direction = 'do' AND step.phase <> 'always' THEN 'cancelled'
  WHEN run.paused THEN 'continue'
  WHEN NOT run.cancelled AND step.direction = 'do' AND step.rule_id <> ${CLEANUP_RULE} AND ${DEFINITION_IS_PAUSED}
    THEN 'resume' END`;

const updateStep = rowUpdater<LedgerStep>("task_spawn_log");

const claimStep = together(async (db, claims: { id: string; leaseMs: number }[]) => {
  const [ids, now] = [claims.map(({ id }) => id), new Date()];
  const claimed = await db.$queryRaw<(Step & { stop: Stop })[]>`
    UPDATE task_spawn_log step
    SET status = 'sending', attempt = attempt + 1, lease_until = ${inMs(Math.max(...claims.map(({ leaseMs }) => leaseMs)))},
        not_before = NULL, started_at = coalesce(step.started_at, ${now})
    FROM activity_runs run
    WHERE step.id = ANY(ARRAY(SELECT id FROM task_spawn_log WHERE id = ANY(${ids}::text[]) ${locking(ids)}))
      AND run.id = step.run_id
      AND (step.status = 'sending' AND lease_until <= ${now}
        OR step.status = 'pending' AND coalesce(not_before <= ${now}, true) AND (NOT run.paused OR sent IS NOT NULL))
    RETURNING step.*, ${STOP} AS stop`;
  return rowOfEach(ids, claimed);
});

/** Notes that a request may leave, unless something stops it. No row means that the attempt has been replaced. */
const noteSending = together(async (queries, steps: Step[]) => {
  const ids = steps.map(({ id }) => id);
  const rows = await queries.$queryRaw<{ id: string; attempt: number; stop: Stop }[]>`
    UPDATE task_spawn_log step SET sent = CASE WHEN ${STOP} IS NULL THEN coalesce(sent, 'maybe') ELSE sent END
    FROM activity_runs run
    WHERE step.id = ANY(ARRAY(SELECT id FROM task_spawn_log WHERE id = ANY(${ids}::text[]) ${locking(ids)}))
      AND step.id || ' ' || attempt = ANY(${steps.map(({ id, attempt }) => `${id} ${attempt}`)}::text[])
      AND step.status = 'sending' AND run.id = step.run_id
    RETURNING step.id, attempt, ${STOP} AS stop`;
  return steps.map(({ id, attempt }) => rows.find((row) => row.id === id && row.attempt === attempt));
});

export class Attempt {
  private renewedAt = Date.now();

  private constructor(
    readonly ledger: Ledger,
    readonly step: Step,
    private readonly stop: Stop,
  ) {}

  /** Null when the step is not due, is somebody else's, or its run was paused or has ended it. */
  static async claim(ledger: Ledger, stepId: string): Promise<Attempt | null> {
    const row = await claimStep(ledger.db, { id: stepId, leaseMs: ledger.timeoutMs + LEASE_MARGIN_MS });
    return row ? new Attempt(ledger, row, row.stop) : null;
  }

  /** Throws if a pause or a cancellation holds the step. One that has sent something may find out what became of it. */
  requireNotStopped(): void {
    if (this.stop && !this.step.sent) throw this.stopped(this.stop);
  }

  /** Makes sure that the lease outlasts one more call to a tracker. */
  async renew(): Promise<void> {
    if (Math.abs(Date.now() - this.renewedAt) >= RENEW_AFTER_MS) await this.confirm();
  }

  /** Throws unless this attempt is still in charge. In a transaction, it then stays so until the commit. */
  async confirm(queries?: Queries): Promise<void> {
    const now = Date.now();
    await this.update({ lease_until: inMs(this.ledger.timeoutMs + LEASE_MARGIN_MS) }, queries);
    this.renewedAt = now;
  }

  /** Stores the input that earlier steps have completed, and where it makes the step write. */
  async fillIn(filled: { input: JsonObject } & Partial<Pick<Step, "repo" | "key_id" | "key_order">>): Promise<void> {
    await this.update(filled);
    Object.assign(this.step, filled);
  }

  /** Counts the step against its definition's caps. */
  admit(admission: Pick<Step, "admitted_at" | "admitted_no">, tx: Queries): Promise<void> {
    return this.update(admission, tx);
  }

  /** Chooses what to write. Once it has sent, later attempts get the same answer, whatever they would see by then. */
  async decide<Decision extends object>(choose: () => Promise<Decision>): Promise<Decision> {
    if (this.step.decision === null) {
      const decision = await choose();
      await this.update({ decision });
      this.step.decision = decision as Prisma.JsonObject;
    }
    return this.step.decision as Decision;
  }

  /** Keeps what the action's later attempts need to know. */
  saveCheckpoint(checkpoint: object, queries?: Queries): Promise<void> {
    return this.update({ checkpoint: checkpoint, ...waitColumns(null) }, queries);
  }

  /**
   * Call it just before each request that changes something outside. It throws after a pause or a cancellation, unless
   * the step is half done. A `repeatable` request makes nothing new, so nobody needs to know whether it arrived.
   * One that is sent `again`, with no news of the first, is stopped in a half-done step too.
   */
  async beginSend({ repeatable = false, again = false } = {}, queries: Queries = this.ledger.db): Promise<void> {
    if (this.step.sent === "yes" && !again) return;
    const row = await noteSending(queries, this.step);
    if (!row) throw new Superseded();
    if (row.stop) throw this.stopped(row.stop, repeatable);
    this.noteSent("maybe");
  }

  /** Notes what became of a request. That is stored when the attempt ends, so after a crash it is `maybe`. */
  noteSent(sent: Sent): void {
    if (this.step.sent !== "yes") this.step.sent = sent;
  }

  complete({ output, undo, ...result }: StepResultColumns, commit?: Commit): Promise<void> {
    return this.finish({ status: "done", ...result, output: output ?? {}, undo: undo ?? undefined }, commit);
  }

  /** Its condition is false. */
  skip(): Promise<void> {
    return this.finish({ status: "skipped" });
  }

  /** A retry decides anew, since much may have changed by then. */
  fail(error: string, { status = "failed", code = 1, output = {} }: StepFailure["details"]): Promise<void> {
    return this.finish({ status, code, output, error, decision: null, checkpoint: null });
  }

  awaitApproval(request: Commit): Promise<void> {
    return this.end({ status: "waiting_for_approval" }, request);
  }

  async wait({ wait, until, isOver }: Pick<StepWait, "wait" | "until" | "isOver">): Promise<void> {
    if (wait.kind === "release") return this.end({ status: "held", ...waitColumns(wait) });
    const { id, attempt, sent } = this.step;
    const waiting_since = this.step.waiting_since ?? new Date();
    const not_before = until ?? inMs(backoffMs(waiting_since));
    const forgotten = sent ? {} : { decision: null };
    await this.end({ status: "pending", not_before, waiting_since, ...waitColumns(wait), ...forgotten });
    if (!(await isOver?.())) return;
    const data = { not_before: null, ...waitColumns(null) };
    await this.ledger.db.ledgerStep.updateMany({ where: { id, attempt, status: "pending" }, data });
  }

  private finish(change: Change, commit?: Commit): Promise<void> {
    return this.end({ ...change, finished_at: new Date(), sent: null }, commit);
  }

  private async end(change: Change, commit?: Commit): Promise<void> {
    const { db } = this.ledger;
    const { id, key_id, sent } = this.step;
    const waits = change.status === "pending";
    // A step that waits half-way keeps its key: nobody else can know what it has written.
    const releases = key_id !== null && !(waits && sent);
    const write = async (queries: Queries): Promise<void> => {
      await this.update({ lease_until: null, error: null, sent, ...waitColumns(null), ...change }, queries);
      await commit?.(queries);
      if (releases) await queries.issueKey.updateMany({ where: { id: key_id, held_by: id }, data: { held_by: null } });
    };
    await (commit || releases ? db.$transaction(write) : write(db));
    if (releases && !waits) await wakeNextInLine(db, key_id);
  }

  private stopped(stop: NonNullable<Stop>, repeatable = false): Error {
    const { sent, lineage, tracker, wait_detail } = this.step;
    // Why the outcome of its write is unknown stays in sight.
    const detail = sent ? wait_detail : null;
    if (stop === "continue") return new StepWait({ kind: stop, detail }, new Date());
    if (stop === "resume") {
      const isOver = (): Promise<boolean> => isResumed(this.ledger.db, lineage);
      return new StepWait({ kind: stop, key: lineage, detail }, inMs(RECHECK_PAUSE_MS), isOver);
    }
    if (sent && !repeatable) return new StepWait({ kind: "abandon", key: tracker, detail });
    return runCancelled(sent ? "What it sent last may have arrived." : "");
  }

  private async update(data: Change, queries: Queries = this.ledger.db): Promise<void> {
    const where = { id: this.step.id, attempt: this.step.attempt, status: "sending" } as const;
    if (!(await updateStep(queries, { where, data }))) throw new Superseded();
  }
}
