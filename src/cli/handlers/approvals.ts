import { writeYaml } from "../../language/write-yaml.ts";
import { type ApprovalItem, type ApprovalTaskItem, decideApproval, showApproval } from "../../operations/approvals.ts";
import { commandCaller } from "../caller.ts";
import { type JsonOption, print, when } from "../output.ts";
import { readStore, withStore } from "../store.ts";

export async function oneApproval(id: string, options: JsonOption): Promise<void> {
  print(options, await readStore((store) => showApproval(store, id)), describeApproval);
}

function describeApproval(item: ApprovalItem): string {
  const who = item.approvers.join(", ") || "anyone with the approve scope";
  return [
    `${item.id}: ${item.status}${item.status === "pending" ? ` until ${when(item.expires_at)}, for ${who}` : ""}`,
    `${item.definition}, on ${item.summary} (run ${item.run_id})`,
    ...(item.instruction ? [`A model proposed this, for the instruction ${item.instruction}.`] : []),
    ...item.notes,
    ...item.tasks.flatMap((task, index) => ["", `${index + 1}. ${describeDecision(task)}`, ...describeSteps(task)]),
  ].join("\n");
}

function describeDecision({ rule, status, decided_by, decided_at, reason }: ApprovalTaskItem): string {
  const by = decided_by ? ` by ${decided_by}` : "";
  return `${rule}: ${status}${by}${decided_at ? ` at ${when(decided_at)}` : ""}${reason ? ` (${reason})` : ""}`;
}

/** Every line of an input is indented, so that no text in it can pass for another task. */
function describeSteps({ steps }: ApprovalTaskItem): string[] {
  return steps.flatMap(({ action, tracker, phase, input, deferred }) => [
    `   ${action}${tracker ? ` in ${tracker}` : ""}${phase === "main" ? "" : ` (${phase})`}` +
      (deferred ? ", filled in from earlier steps" : ""),
    writeYaml(input).replace(/^/gm, "     | "),
  ]);
}

export function decide(
  id: string,
  verdict: "approve" | "reject",
  options: JsonOption & { task?: string[]; reason?: string; token?: string },
): Promise<void> {
  return withStore(async (store, settings) => {
    const caller = await commandCaller(store, settings, options.token);
    const result = await decideApproval(store, caller, id, { verdict, tasks: options.task, reason: options.reason });
    print(options, result, ({ tasks, changed }) =>
      [
        ...(changed.length === 0 ? ["Nothing has changed: this was decided before."] : []),
        ...tasks.map((task, index) => `${index + 1}. ${describeDecision(task)}: ${task.title}`),
      ].join("\n"),
    );
  });
}
