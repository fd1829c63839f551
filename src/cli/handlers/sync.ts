import { type SyncOptions, syncFiles } from "../../operations/sync.ts";
import type { SyncReport } from "../../sync/report.ts";
import { count, type JsonOption, print } from "../output.ts";
import { hasErrors, problemLine } from "../problems.ts";
import { withStore, writeSchedules } from "../store.ts";

export function sync(options: SyncOptions & JsonOption): Promise<void> {
  return withStore(async (store, settings) => {
    const report = await syncFiles(store, settings, options);
    print(options, report, () => describeSync(report, options));
    if (hasErrors(report.problems)) process.exitCode = 1;
    if (options.what === "everything" && !options.dryRun) await writeSchedules(store, settings);
  }, options);
}

export function describeSync(
  { changes, problems, kept, renamed, revision }: SyncReport,
  { dryRun }: { dryRun?: boolean } = {},
): string {
  const made = count(changes.length, "change");
  const summary = dryRun ? `Dry run: ${made} would be made.` : `Synced: ${made}, revision ${revision}.`;
  return [
    ...changes.map(({ change, kind, name }) => `${change.padEnd(11)} ${kind.replace("_", " ")} ${name}`),
    ...renamed.map(({ from, to }) => `${to} was ${from}, and keeps its issues and history.`),
    ...problems.map(problemLine),
    ...kept.map((id) => `${id} keeps its last good version.`),
    changes.length > 0 ? summary : "Nothing changed.",
  ].join("\n");
}
