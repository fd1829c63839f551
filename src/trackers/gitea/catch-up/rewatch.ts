/** Keeps the watches in step with renames, deletions and hooks on the forge. */

import type { Database } from "../../../store/database.ts";
import type { Watch } from "../../../store/generated/client.ts";
import { repoPath } from "../../http/url.ts";
import type { OwnerView } from "./coverage.ts";
import type { Hooks } from "./owner.ts";
import { repository } from "./reader.ts";

/** Gives true when a watch has another name now, so that the round has to begin again. */
export async function rewatch(db: Database, view: OwnerView, hooks: Hooks, watches: Watch[]): Promise<boolean> {
  const { tracker, reader, owner, repositories } = view;
  // Forgejo's deliveries do not say which hook has sent them.
  if (watches.every(({ name }) => name !== owner.name) && (await hooks.coverOwner())) {
    const [oldest] = watches.toSorted((a, b) => a.since.getTime() - b.since.getTime());
    if (oldest) await rename(db, oldest, owner.name);
    return true;
  }

  const listed = new Set([owner.name, ...repositories.map(({ full_name }) => full_name.toLowerCase())]);
  let renamed = false;
  for (const watch of watches) {
    // The forge redirects from an old name.
    const name = listed.has(watch.name)
      ? watch.name
      : (await reader.find(repository, repoPath(watch.name)))?.full_name.toLowerCase();
    const where = { tracker, name: watch.name };
    if (name && name !== watch.name) {
      await rename(db, watch, name);
      renamed = true;
    } else if (!name && owner.isAdministrator) await db.watch.deleteMany({ where });
    else if (watch.reachable !== Boolean(name))
      await db.watch.updateMany({ where, data: { reachable: Boolean(name) } });
  }
  return renamed;
}

export async function followOwner(
  db: Database,
  tracker: string,
  watches: Watch[],
  former: string,
  name: string,
): Promise<void> {
  await db.watchedRepository.deleteMany({ where: { tracker, owner: name } });
  await db.watchedRepository.updateMany({ where: { tracker, owner: former }, data: { owner: name } });
  for (const watch of watches) await rename(db, watch, name + watch.name.slice(former.length));
}

/** It takes the place of a watch that the new name has got since, which began later. */
async function rename(db: Database, watch: Watch, name: string): Promise<void> {
  await db.$transaction([
    db.watch.deleteMany({ where: { tracker: watch.tracker, name: { in: [name, watch.name] } } }),
    db.watch.create({ data: { ...watch, name, due_at: new Date() } }),
  ]);
}
