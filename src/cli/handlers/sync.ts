import { type SyncOptions, syncFiles } from "../../operations/sync.ts";
import type { SyncReport } from "../../sync/report.ts";
import type { Change } from "../../sync/revise.ts";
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

/** More changes than this are counted by a `start`, and not listed. */
const FEW = 10;

/** `isBrief` is for a `start`, whose output should lead with how to go on. */
export function describeSync(
  { changes, problems, kept, renamed, revision }: SyncReport,
  { dryRun, isBrief }: { dryRun?: boolean; isBrief?: boolean } = {},
): string {
  const counts = isBrief && changes.length > FEW;
  // What is taken out of force is always named.
  const listed = counts ? changes.filter(({ change }) => change === "removed" || change === "deactivated") : changes;
  const made = counts ? countByKind(changes) : count(changes.length, "change");
  const summary = dryRun ? `Dry run: ${made} would be made.` : `Synced: ${made}, revision ${revision}.`;
  return [
    ...listed.map(({ change, kind, name }) => `${change.padEnd(11)} ${kind.replace("_", " ")} ${name}`),
    ...renamed.map(({ from, to }) => `${to} was ${from}, and keeps its issues and history.`),
    ...problems.map(problemLine),
    ...kept.map((id) => `${id} keeps its last good version.`),
    changes.length > 0 ? summary : "Nothing changed.",
  ].join("\n");
}

function countByKind(changes: Change[]): string {
  const kinds = (["definition", "event_type", "action", "policy"] as const).flatMap((kind) => {
    const { length } = changes.filter((change) => change.kind === kind);
    if (length === 0) return [];
    return kind === "policy" ? "the policy" : count(length, kind.replace("_", " "));
  });
  return new Intl.ListFormat("en-GB").format(kinds);
}
