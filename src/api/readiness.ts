/** Whether a process can do the work of its roles. Each server is really asked: an open connection proves nothing. */
import { shared, within } from "../common/deadline.ts";
import { NotReady } from "../common/errors.ts";
import type { Role } from "../config/roles.ts";

type Server = "Postgres" | "NATS" | "Temporal";
/** A round trip to each server that the process is connected to. One that knows what is wrong throws NotReady. */
export type Probes = Partial<Record<Server, () => PromiseLike<unknown>>>;

const PROBE_MS = 1500;

const NEEDS: Record<Role, Server[]> = {
  ingest: [],
  router: ["Postgres", "NATS"],
  worker: ["Postgres", "Temporal"],
  api: ["Postgres"],
};

/** The function gives what keeps the process from working, and nothing when it is ready. */
export function createReadiness(roles: Role[], probes: Probes): () => Promise<string[]> {
  const needed = [...new Set(roles.flatMap((role) => NEEDS[role]))];
  const ask = (server: Server): Promise<unknown> =>
    within(PROBE_MS, probes[server]?.() ?? Promise.reject()).catch((error: unknown) =>
      Promise.reject(error instanceof NotReady ? error.message : `${server} cannot be reached`),
    );

  return shared(async () => {
    if (needed.length === 0) {
      // A receiver stores a delivery in either.
      return Promise.any([ask("Postgres"), ask("NATS")]).then(
        () => [],
        ({ errors }: AggregateError) => errors,
      );
    }
    const answers = await Promise.allSettled(needed.map(ask));
    return answers.flatMap((answer) => (answer.status === "rejected" ? [answer.reason] : []));
  });
}
