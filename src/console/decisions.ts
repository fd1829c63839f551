/** The form of an approval's page. Its fields are named by a task's number, or by ALL. */
import type { ChangeReport } from "../common/change.ts";
import { requireAsSeen } from "../operations/approval-preview.ts";
import { decideApproval, showApproval } from "../operations/approvals.ts";
import { TYPED } from "./notices.ts";
import type { Visit } from "./visit.ts";

export const ALL = "all";

export const reasonField = (which: string): string => `${TYPED}${which}`;
/** Holds the gist of what the page said that the task would do. */
export const seenField = (number: string): string => `seen-${number}`;

export async function decide(
  { store, settings, caller, id, fields }: Visit,
  verdict: "approve" | "reject",
): Promise<ChangeReport> {
  const { task = ALL } = fields;
  const { tasks } = await showApproval(store, id);
  /** The values of that field for the tasks that are being decided, by their ids. */
  const valuesOf = (field: (number: string) => string): Map<string, string> =>
    new Map(
      tasks.flatMap(({ id }, index) => {
        const number = String(index + 1);
        const value = fields[field(number)];
        return value && (task === ALL || task === number) ? [[id, value] as const] : [];
      }),
    );
  const unchecked = verdict === "approve" && (await requireAsSeen(store, settings, id, valuesOf(seenField)));
  const which = task === ALL ? { reason: fields[reasonField(ALL)] } : { tasks: [task] };
  const change = await decideApproval(store, caller, id, { verdict, ...which, reasons: valuesOf(reasonField) });
  if (!unchecked || change.changed.length === 0) return change;
  return { ...change, warning: [change.warning, unchecked].filter(Boolean).join(" ") };
}
