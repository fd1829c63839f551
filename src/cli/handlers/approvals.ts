import { describeChange } from "../../common/change.ts";
import { spellInvisible } from "../../common/invisible.ts";
import { writeYaml } from "../../language/write-yaml.ts";
import type { PreviewedApproval, PreviewedTask } from "../../operations/approval-preview.ts";
import { type ApprovalTaskItem, decideApproval } from "../../operations/approvals.ts";
import { describeWrite, isForeseen } from "../../worker/preview/words.ts";
import { commandCaller } from "../caller.ts";
import { type JsonOption, print, when } from "../output.ts";
import { readStore, withStore } from "../store.ts";

export async function oneApproval(id: string, options: JsonOption): Promise<void> {
  // It loads the clients of the trackers, which deciding does not need.
  const { previewApproval } = await import("../../operations/approval-preview.ts");
  print(options, await readStore((store, settings) => previewApproval(store, settings, id)), describeApproval);
}

function describeApproval(item: PreviewedApproval): string {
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

/** Every line of a text is indented, so that nothing in it can pass for another task. */
function describeSteps({ steps }: PreviewedTask): string[] {
  const quoted = (fields: unknown): string => spellInvisible(writeYaml(fields)).replace(/^/gm, "     | ");
  return steps.flatMap(({ action, tracker, phase, input, deferred, effect }) => [
    `   ${action}${tracker ? ` in ${tracker}` : ""}${phase === "main" ? "" : ` (${phase})`}` +
      (deferred ? ", filled in from earlier steps" : ""),
    ...[effect?.summary, effect?.issue?.url, ...(effect?.warnings ?? [])].flatMap((line) =>
      line ? `   ${spellInvisible(line).replaceAll("\n", " ")}` : [],
    ),
    ...(isForeseen(effect)
      ? effect.writes.flatMap((write) => [
          `   ${describeWrite(write)}`,
          ...(Object.keys(write.fields).length > 0 ? [quoted(write.fields)] : []),
        ])
      : [quoted(input)]),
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
    print(options, result, ({ tasks }) =>
      [
        describeChange(result),
        ...tasks.map((task, index) => `${index + 1}. ${describeDecision(task)}: ${spellInvisible(task.title)}`),
      ].join("\n"),
    );
  });
}
