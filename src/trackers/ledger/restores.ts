import type { Database } from "../../store/database.ts";
import type { Restore } from "../../store/generated/client.ts";

/** The last time that `restore` put this database back, or was told that something else had. */
export function latestRestore(db: Database): Promise<Restore | null> {
  return db.restore.findFirst({ orderBy: { seq: "desc" } });
}
