/** One worker's turn at a step. Any step may be started twice; the lease and the attempt number keep one in charge. */

import { asJson, type Database, type Queries } from "../../store/database.ts";
import type { Prisma } from "../../store/generated/client.ts";
import type { Step } from "../../store/steps.ts";
import { inMs } from "../../waits.ts";

export interface Ledger {
  db: Database;
  /** The longest that one call to a tracker may take. */
  timeoutMs: number;
}

/** Ends an attempt with the step still to do. */
export class StepWait extends Error {
  override readonly name = "StepWait";

  constructor(
    /** Completes "waiting for …". */
    readonly waitingFor: string,
    /** By default, the longer the step has waited, the longer it waits. */
    readonly until?: Date,
  ) {
    super(`waiting for ${waitingFor}`);
  }
}

/** Ends an attempt because another has taken over. */
export class Superseded extends Error {
  override readonly name = "Superseded";
}

const RENEW_AFTER_MS = 4000;
const LEASE_MARGIN_MS = RENEW_AFTER_MS + 2000;

export class Attempt {
  private renewedAt = Date.now();

  private constructor(
    readonly ledger: Ledger,
    readonly step: Step,
  ) {}

  /** Null when the step is not due, is somebody else's, or its run was paused or has ended it. */
  static async claim(ledger: Ledger, stepId: string): Promise<Attempt | null> {
    const now = new Date();
    const [step] = await ledger.db.$queryRaw<Step[]>`
      UPDATE task_spawn_log step
      SET status = 'sending', attempt = attempt + 1, lease_until = ${inMs(ledger.timeoutMs + LEASE_MARGIN_MS)},
          not_before = NULL
      FROM activity_runs run
      WHERE step.id = ${stepId} AND run.id = step.run_id
        AND (step.status = 'sending' AND lease_until <= ${now}
          OR step.status = 'pending' AND coalesce(not_before <= ${now}, true) AND (NOT run.paused OR decision IS NOT NULL))
      RETURNING step.*`;
    return step ? new Attempt(ledger, step) : null;
  }

  /** Changes the step's row, unless another attempt has taken over. */
  async update(data: Prisma.LedgerStepUpdateManyMutationInput, queries: Queries = this.ledger.db): Promise<void> {
    const where = { id: this.step.id, attempt: this.step.attempt, status: "sending" };
    const { count } = await queries.ledgerStep.updateMany({ where, data });
    if (count === 0) throw new Superseded();
  }

  /** Makes sure that the lease outlasts one more call to a tracker. */
  async renew(): Promise<void> {
    if (Math.abs(Date.now() - this.renewedAt) < RENEW_AFTER_MS) return;
    const now = Date.now();
    await this.update({ lease_until: inMs(this.ledger.timeoutMs + LEASE_MARGIN_MS) });
    this.renewedAt = now;
  }

  /** Chooses once. Later attempts get the same answer, although their own writes have changed what they would see. */
  async decide<Decision extends object>(choose: () => Promise<Decision>): Promise<Decision> {
    if (this.step.decision === null) {
      const decision = await choose();
      await this.update({ decision: asJson(decision) });
      this.step.decision = decision as Prisma.JsonObject;
    }
    return this.step.decision as Decision;
  }
}
