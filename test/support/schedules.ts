import { createCatalogues } from "../../src/store/catalogue.ts";
import { createDatabase, migrate } from "../../src/store/database.ts";
import { followDefinitions } from "../../src/store/schedules.ts";
import { revise } from "../../src/sync/revise.ts";
import { trigger } from "./calendar.ts";
import { freshDatabase } from "./servers.ts";

const NO_RULES = { context_sources: [], rules: [], instructions: [] };

/** A new database, with short ways to put scheduled definitions in its catalogue and to see what they ran. */
export async function scheduleStore() {
  const url = await freshDatabase();
  const db = createDatabase(url);
  await migrate(db, url);
  const store = { db, catalogues: createCatalogues(db) };
  return {
    ...store,
    async put(id, raw, more = {}) {
      const triggers = [raw ? trigger(raw) : { type: "manual" }];
      const definition = {
        id,
        lineage: id,
        name: id,
        owner: "ops",
        commit: null,
        status: "active",
        triggers,
        ...NO_RULES,
        ...more,
      };
      await revise(store, { reason: "test" }, async (revision) => {
        revision.put("definition", id, definition);
        await followDefinitions(revision.tx, [definition]);
      });
    },
    /** The times of a definition's runs, in the order in which they were queued. */
    async fired(lineage) {
      const runs = await db.activityRun.findMany({ where: { lineage }, orderBy: { seq: "asc" } });
      return runs.map((run) => run.cause.now);
    },
  };
}
