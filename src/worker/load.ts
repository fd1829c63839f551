import { UserError } from "../common/errors.ts";
import type { Json } from "../common/json.ts";
import { getRun, type Run, requireUnpruned } from "../engine/runs.ts";
import { causeOfEvents } from "../language/event.ts";
import type { Cause } from "../language/plan.ts";
import { causeAfterWait } from "../language/waits/start.ts";
import { type Catalogues, definitionNamed, type StoredCatalogue, type StoredDefinition } from "../store/catalogue.ts";
import type { Database, Queries } from "../store/database.ts";
import { envelopeOf } from "../store/events.ts";
import { together } from "../store/together.ts";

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
      cause ??= loadCause(queries, run);
      return cause;
    },
  };
}

export async function loadCause(
  queries: Queries,
  run: Pick<Run, "cause" | "event_seqs" | "ends_wait">,
): Promise<Cause> {
  const cause = await loadFirstCause(queries, run);
  if (!run.ends_wait) return cause;
  const { rule_id, item, item_value, until } = await queries.ruleWait.findUniqueOrThrow({
    where: { id: run.ends_wait },
  });
  return causeAfterWait(cause, { rule: rule_id, item, value: item_value as Json, until: until.toISOString() });
}

const eventsNumbered = together(async (queries, wanted: bigint[][]) => {
  const rows = await queries.event.findMany({ where: { seq: { in: wanted.flat() } } });
  const bySeq = new Map(rows.map((row) => [row.seq, row]));
  return wanted.map((seqs) => [...new Set(seqs)].sort((a, b) => Number(a - b)).flatMap((seq) => bySeq.get(seq) ?? []));
});

async function loadFirstCause(queries: Queries, run: Pick<Run, "cause" | "event_seqs">): Promise<Cause> {
  if (run.cause) return run.cause;
  const rows = await eventsNumbered(queries, run.event_seqs);
  if (rows.length === 0 || rows.some((row) => row.attributes === null)) {
    throw new UserError("What caused this run has been pruned, so it cannot go on.", "conflict");
  }
  return causeOfEvents(rows.map(envelopeOf));
}
