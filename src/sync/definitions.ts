/** Makes the stored definitions agree with the files. Where it is unsure whether a file is gone, it keeps the definition. */

import { yieldToEventLoop } from "../common/event-loop.ts";
import { groupBy } from "../common/group-by.ts";
import { mergeLineage, moveSchedule } from "../engine/upkeep/merge-lineage.ts";
import type { ActivityDefinition } from "../language/definition.ts";
import { cleanJson, cleanText } from "../language/events/values.ts";
import type { Problem } from "../language/problem.ts";
import type { Definitions } from "../language/workspace.ts";
import type { StoredDefinition } from "../store/catalogue.ts";
import type { Queries } from "../store/database.ts";
import { findRenames } from "./renames.ts";
import { errorIn, type SyncReport } from "./report.ts";
import type { Revision } from "./revise.ts";
import { type DefinitionState, saveDefinitions, saveTexts } from "./save-definitions.ts";

export interface DefinitionSyncOptions {
  /** Allows a source to lose all its definitions at once. */
  prune: boolean;
  /** Whether this sync has read a source. The definitions of the others are left alone. */
  covers(source: string): boolean;
  /** The commit that the files are from. */
  commit?: string;
}

export type DefinitionSync = Pick<SyncReport, "problems" | "kept" | "renamed">;

export async function syncDefinitions(
  revision: Revision,
  reading: Definitions,
  options: DefinitionSyncOptions,
): Promise<DefinitionSync> {
  const { tx, before } = revision;
  const problems: Problem[] = [];
  const live = [...before.definitions.values()].filter((stored) => stored.status !== "inactive");
  const faults = faultsOf(reading, live);

  // An id stays with its source for as long as that source may still have the file.
  const staysPut = (stored: StoredDefinition): boolean =>
    !options.covers(stored.source) || reading.unreadable.includes(stored.source) || faults.has(stored.id);
  const offered = reading.definitions.filter((definition) => {
    const stored = before.definitions.get(definition.id);
    if (!stored || stored.status === "inactive" || stored.source === definition.source || !staysPut(stored))
      return true;
    const message = `the id ${stored.id} belongs to ${stored.file} in ${stored.source}; choose another`;
    problems.push(errorIn(`${definition.source}/${definition.file}`, message));
    return false;
  });
  const offeredIds = new Set(offered.map(({ id }) => id));
  const absent = live.filter((stored) => !offeredIds.has(stored.id) && !staysPut(stored));
  // A source with no file left is more often a missing mount or variable than a wish to switch everything off.
  const withFiles = new Set(reading.files.map(({ source }) => source.name));
  const isEmptied = (source: string): boolean => !options.prune && !withFiles.has(source);
  for (const [source, { length }] of groupBy(absent, (stored) => stored.source)) {
    const message =
      `this folder is empty, gone or no longer listed, which would deactivate all its definitions (${length}); ` +
      "they are kept unless you sync with --prune";
    if (isEmptied(source)) problems.push(errorIn(source, message));
  }
  const missing = absent.filter(({ source }) => !isEmptied(source));
  const earlier = [...before.definitions.values()].filter((stored) => canHandOn(stored) && !offeredIds.has(stored.id));
  const files = reading.files.filter(({ id }) => id !== null && offeredIds.has(id));
  const { recognised, unsure } = await findRenames(revision, files, { gone: missing, earlier });
  for (const { old, problem } of unsure) {
    problems.push(problem);
    if (missing.some(({ id }) => id === old))
      faults.set(old, cleanText(`${problem.file}:${problem.line}: ${problem.message}`));
  }
  const accepted = offered.filter(({ id }) => !unsure.some((one) => one.id === id));
  const ids = new Set(accepted.map(({ id }) => id));
  const gone = missing.filter(({ id }) => !faults.has(id));

  const paused = await tx.activityDefinition.findMany({
    where: { paused_by: { not: null } },
    select: { id: true, paused_by: true },
  });
  const pausedBy = new Map(paused.map((row) => [row.id, row.paused_by]));
  const states = new Map<string, DefinitionState>();
  for (const stored of gone) {
    states.set(stored.id, { definition: { ...stored, status: "inactive" }, pausedBy: pausedBy.get(stored.id) ?? null });
  }
  const renamed: DefinitionSync["renamed"] = [];
  for (const definition of accepted) {
    await yieldToEventLoop();
    const stored = before.definitions.get(definition.id);
    // The inactive definitions that it was renamed from. They have to be of the same source, whose issues they are.
    const formers = [...new Set([...definition.renamed_from, ...(recognised.get(definition.id) ?? [])])]
      .filter((id) => !ids.has(id))
      .flatMap((id) => states.get(id)?.definition ?? before.definitions.get(id) ?? [])
      .filter((old) => canHandOn(old) && old.source === definition.source);
    // Should a new file take an old id, it starts afresh.
    for (const former of formers) {
      const retired = { ...former, lineage: `${former.id}${RETIRED}${before.revision}` };
      states.set(former.id, { definition: retired, pausedBy: null });
      renamed.push({ from: former.id, to: definition.id, stated: definition.renamed_from.includes(former.id) });
    }
    const versions = [...formers, ...(stored ? [stored] : [])];
    const lineage = await joinLineages(tx, definition, versions);
    states.set(definition.id, {
      definition: withLastChange({ ...cleanJson(definition), lineage, commit: options.commit ?? null }, stored),
      pausedBy: versions.map(({ id }) => pausedBy.get(id)).find(Boolean) ?? null,
    });
  }
  await saveDefinitions(revision, [...states.values()]);
  await saveTexts(
    tx,
    files.filter(({ id, definition }) => definition && ids.has(id ?? "")),
  );

  const kept = [...faults].filter(([id]) => !ids.has(id));
  await tx.$executeRaw`
    UPDATE activity_definitions SET problem = NULL WHERE problem IS NOT NULL AND id = ANY(${[...ids]}::text[])`;
  for (const [id, problem] of kept) await tx.activityDefinition.updateMany({ where: { id }, data: { problem } });
  return { problems, renamed, kept: kept.map(([id]) => id) };
}

/** Marks the lineage of an id that has handed its own to a renamed definition. No id holds it. */
const RETIRED = "~";
/** Takes the place of that mark once a new file has the id, so that this one can be renamed in its turn. */
const REUSED = "@";

/** Merges the lineages that a definition has had under its ids into the first of them, and gives that. */
async function joinLineages(tx: Queries, { id }: ActivityDefinition, versions: StoredDefinition[]): Promise<string> {
  const [first, ...others] = versions;
  if (!first) return id;
  for (const other of others) {
    await mergeLineage(tx, other.lineage, first.lineage);
    if (other.status !== "inactive") await moveSchedule(tx, other.lineage, first.lineage);
  }
  return first.lineage.replace(RETIRED, REUSED);
}

/** The first error of each stored definition whose file is broken now. */
function faultsOf(reading: Definitions, live: StoredDefinition[]): Map<string, string> {
  const byPlace = new Map<string, string>();
  for (const { definition, source, file, id, problems } of reading.files) {
    const error = problems.find((problem) => problem.severity === "error");
    if (definition || !error) continue;
    const text = cleanText(`${file}:${error.line}: ${error.message}`);
    byPlace.set(`${source.name} file ${file}`, text).set(`${source.name} id ${id}`, text);
  }
  return new Map(
    live.flatMap(({ id, source, file }): [string, string][] => {
      const fault = byPlace.get(`${source} file ${file}`) ?? byPlace.get(`${source} id ${id}`);
      return fault ? [[id, fault]] : [];
    }),
  );
}

function canHandOn({ status, lineage }: StoredDefinition): boolean {
  return status === "inactive" && !lineage.includes(RETIRED);
}

/** A commit that leaves the file as it was is no change, so the definition keeps the commit that it had. */
function withLastChange(next: StoredDefinition, stored: StoredDefinition | undefined): StoredDefinition {
  if (!stored || next.commit === stored.commit) return next;
  const asBefore = { ...next, commit: stored.commit };
  return JSON.stringify({ ...asBefore, status: stored.status }) === JSON.stringify(stored) ? asBefore : next;
}
