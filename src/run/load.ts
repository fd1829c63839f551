import { UserError } from "../language/errors.ts";
import { timeOf } from "../language/event.ts";
import type { Cause } from "../language/plan.ts";
import { type Catalogues, definitionNamed, type StoredCatalogue, type StoredDefinition } from "../store/catalogue.ts";
import type { Database, Queries } from "../store/database.ts";
import { envelopeOf } from "../store/events.ts";
import { getRun, type Run, requireUnpruned } from "../store/runs.ts";

/** A run with the revision of the catalogue that it belongs to. */
export interface LoadedRun {
  run: Run;
  catalogue: StoredCatalogue;
  definition: StoredDefinition;
  /** Read when it is first needed. Inside a transaction, give that. */
  cause(queries?: Queries): Promise<Cause>;
}

export async function loadRun(
  { db, catalogues }: { db: Database; catalogues: Catalogues },
  id: string,
): Promise<LoadedRun> {
  const run = await getRun(db, id);
  // Anyone who can reach Temporal can start a workflow. Only a dispatcher can start a run.
  if (!run.started_at) throw new UserError(`The run ${id} is not due yet.`, "conflict");
  requireUnpruned(run);
  const catalogue = await catalogues.at(run.revision);
  let cause: Promise<Cause> | undefined;
  return {
    run,
    catalogue,
    definition: definitionNamed(catalogue, run.definition_id),
    cause: (queries = db) => {
      cause ??= causeOf(queries, run);
      return cause;
    },
  };
}

export async function causeOf(queries: Queries, run: Pick<Run, "cause" | "event_seqs">): Promise<Cause> {
  if (run.cause) return run.cause;
  const rows = await queries.event.findMany({ where: { seq: { in: run.event_seqs } }, orderBy: { seq: "asc" } });
  const events = rows.map(envelopeOf).sort((a, b) => Date.parse(timeOf(a)) - Date.parse(timeOf(b)));
  const newest = events.at(-1);
  if (!newest || rows.some((row) => row.attributes === null)) {
    throw new UserError("What caused this run has been pruned, so it cannot go on.", "conflict");
  }
  return { kind: "event", now: timeOf(newest), events };
}
