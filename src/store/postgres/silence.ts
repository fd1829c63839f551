/**
 * After a failover or a dropped NAT entry, a connection may get neither a reply nor a reset, and a proxy on the way
 * may even answer TCP's keep-alives. A fixed deadline would also end queries that rightly wait for a lock, so the
 * server is asked, on a new connection, whether it is still working on the query.
 */
import type { Socket } from "node:net";
import pg from "pg";

export interface SilenceLimits {
  /** How long a query may get no reply before the server is asked. */
  silenceMs?: number;
  /** How long the server has to take the new connection, and to answer. */
  askingMs?: number;
}

/** `name` is the connection's `application_name`, by which it can be found also behind a pooler. */
export function closeWhenSilent(
  client: pg.Client,
  name: string,
  newConfig: () => pg.ClientConfig,
  { silenceMs = 10_000, askingMs = 10_000 }: SilenceLimits,
): void {
  const socket = client.connection.stream as Socket;

  async function check(): Promise<void> {
    if (socket.writableEnded) return void socket.destroy();
    if (Reflect.get(client, "readyForQuery")) return;
    const heard = socket.bytesRead;
    const isSilent = (): boolean => socket.bytesRead === heard;
    const asker = new pg.Client({ ...newConfig(), connectionTimeoutMillis: askingMs, query_timeout: askingMs });
    const giveUp = (): unknown => socket.destroy(new Error("Postgres has stopped answering on this connection"));
    try {
      await asker.on("error", () => {}).connect();
      if ((await isWorking(asker, name)) || !isSilent()) return void socket.setTimeout(silenceMs);
      giveUp();
      // Its transaction would keep its locks until the server noticed.
      await asker.query(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1 AND xact_start IS NOT NULL",
        [name],
      );
    } catch (error) {
      // A server that says no, as when it has no connection to spare, is there.
      if (error instanceof pg.DatabaseError) socket.setTimeout(silenceMs);
      else if (isSilent()) giveUp();
    } finally {
      void asker.end();
      asker.connection.stream.destroy();
    }
  }

  socket.setTimeout(silenceMs).on("timeout", () => void check());
}

/** A reply that it has only just sent may still be on its way. */
async function isWorking(asker: pg.Client, name: string): Promise<boolean> {
  const { rowCount } = await asker.query(
    `SELECT FROM pg_stat_activity WHERE application_name = $1
     AND (state NOT LIKE 'idle%' AND wait_event_type IS DISTINCT FROM 'Client' OR state_change > now() - interval '1s')`,
    [name],
  );
  return Boolean(rowCount);
}
