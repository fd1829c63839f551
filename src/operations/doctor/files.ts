/** The project's files as they are now: their errors, and what a sync would change. */
import { statSync } from "node:fs";
import { basename, join } from "node:path";
import { type Finding, failed, ok, skipped, warning } from "../../common/finding.ts";
import { digest } from "../../common/json.ts";
import type { Settings } from "../../config/settings.ts";
import { listMarkdown } from "../../language/files/folder.ts";
import type { Problem } from "../../language/problem.ts";
import { type readWorkspace, whyNoFiles } from "../../language/workspace.ts";
import { isLastCheckout } from "../../sync/checkouts.ts";
import { lastProblems } from "../../sync/problems.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { syncedPaths, syncFiles } from "../sync.ts";
import { some } from "./health.ts";

/** Thousands of definitions take a while to read. */
export const FILES_MS = 120_000;

export async function checkFiles(
  settings: Settings,
  { files, problems, missing }: ReturnType<typeof readWorkspace>,
  store: CatalogueStore | null,
): Promise<Finding[]> {
  const errors = problems.filter(({ severity }) => severity === "error");
  const [first] = errors;
  if (first) {
    return [failed(`Errors: ${errors.length}, the first at ${first.file}:${first.line}. Run \`activity-core check\`.`)];
  }
  const noFiles = whyNoFiles({ files, missing });
  if (noFiles) return [warning(noFiles)];
  const unsynced = store ? await checkUnsynced(store, settings) : [];
  return unsynced.length > 0 ? unsynced : [ok(`Definition files: ${files.length}, without errors.`)];
}

/** Errors that the last sync has met too are left to the check of that. */
async function checkUnsynced(store: CatalogueStore, settings: Settings): Promise<Finding[]> {
  const { changes, problems } = await syncFiles(store, settings, { what: "everything", dryRun: true, offline: true });
  // A path depends on the folder in which the command ran.
  const keyOf = ({ file, line, message }: Problem): string => `${basename(file)}:${line}: ${message}`;
  const parts = await lastProblems(store.db);
  const known = new Set(parts.flatMap((part) => part.problems.map(keyOf)));
  const areAllKnown = parts.every((part) => part.errors <= part.problems.length);
  const errors = areAllKnown ? problems.filter((one) => one.severity === "error" && !known.has(keyOf(one))) : [];
  const [first] = errors;
  const about = { link: "definitions" };
  return [
    first &&
      warning(
        `Errors that are new since the last sync: ${errors.length}. Run \`activity-core check\`. The first is at ${first.file}:${first.line}: ${first.message}`,
        about,
      ),
    changes.length > 0 &&
      warning(
        `Changed since the last sync: ${some(changes.map(({ name }) => name))}. Run \`activity-core sync\`.`,
        about,
      ),
  ].filter((finding) => typeof finding === "object");
}

/** For a running service, which reads the files again only after one of them has changed or a sync has run. */
export function createFilesCheck(store: CatalogueStore, settings: Settings): () => Promise<Finding[]> {
  let last: { state: string; findings: Finding[] } | undefined;
  return async () => {
    if (!(await isLastCheckout(store.db, settings.root))) {
      return [skipped("The last sync was not from this process's folder. `activity-core doctor` checks the files.")];
    }
    const state = digest([await lastSyncAt(store), syncedPaths(settings).flatMap(stampsOf)]);
    if (last?.state !== state) last = { state, findings: await checkUnsynced(store, settings) };
    return last.findings.length > 0 ? last.findings : [ok("A sync would find nothing new.")];
  };
}

export async function lastSyncAt({ db }: CatalogueStore): Promise<number> {
  const { _max } = await db.syncProblems.aggregate({ _max: { synced_at: true } });
  return _max.synced_at?.getTime() ?? 0;
}

function stampsOf(path: string): string[] {
  return [path, ...listMarkdown(path).files.map((file) => join(path, file))].map((file) => {
    const stats = statSync(file, { throwIfNoEntry: false });
    return `${file} ${stats?.ctimeMs} ${stats?.size}`;
  });
}
