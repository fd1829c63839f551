import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { EVERY_CAPABILITY } from "../../language/actions/capability.ts";

/** After an outage of Postgres every worker looks dead, until each has had this long to report again. */
const STEADY_MS = 5000;

/** This process, as a worker. A process that is started again is another worker. */
export class WorkerIdentity {
  readonly id = `${hostname()}-${process.pid}-${randomBytes(2).toString("hex")}`;
  private reportedAt = 0;
  private steadySince = 0;

  constructor(readonly capabilities: string[] = [EVERY_CAPABILITY]) {}

  noteReported(): void {
    if (Math.abs(Date.now() - this.reportedAt) > STEADY_MS) this.steadySince = Date.now();
    this.reportedAt = Date.now();
  }

  /** Whether another worker's silence can be taken for its death. */
  isSteady(): boolean {
    return Date.now() - this.reportedAt <= STEADY_MS && Date.now() - this.steadySince >= STEADY_MS;
  }
}
