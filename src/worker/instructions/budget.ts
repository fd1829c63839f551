/** The daily token budgets. A call reserves the most that it can take, so calls side by side cannot overspend. */
import { randomUUID } from "node:crypto";
import { inMs } from "../../common/backoff.ts";
import { DAY } from "../../common/duration.ts";
import { digest } from "../../common/json.ts";
import { StepFailure, StepWait } from "../../engine/step-errors.ts";
import type { Cause } from "../../language/plan.ts";
import { eventsOf } from "../../language/planning/evaluation.ts";
import { lock, type Queries } from "../../store/database.ts";
import type { RunServices } from "../services.ts";

const RECHECK_MS = 2000;

/** Gives the id of the reservation. */
export function reserveTokens(services: RunServices, lineage: string, cause: Cause, tokens: number): Promise<string> {
  const { db, settings } = services;
  const sender = senderOf(cause);
  const own = { setting: "LLM_TOKENS_PER_DEFINITION_DAY", whose: "This definition", where: { lineage } } as const;
  const ofSender = { setting: "LLM_TOKENS_PER_SENDER_DAY", whose: "The event's sender", where: { sender } } as const;
  return db.$transaction(async (tx) => {
    await lock(tx, "model budgets");
    const sum = async (where: object, withinMs: number): Promise<number> => {
      const recent = { ...where, created_at: { gt: inMs(-withinMs) } };
      return (await tx.modelCall.aggregate({ where: recent, _sum: { tokens: true } }))._sum.tokens ?? 0;
    };
    for (const { setting, whose, where } of sender ? [own, ofSender] : [own]) {
      const used = await sum(where, DAY);
      if (used + tokens <= settings[setting]) continue;
      // Calls under way will give back most of what they have reserved.
      const underWay = await sum({ ...where, ended: false }, settings.LLM_TIMEOUT_SECONDS * 1000);
      if (used - underWay + tokens <= settings[setting]) throw new StepWait({ kind: "budget" }, inMs(RECHECK_MS));
      throw new StepFailure(
        `${whose} has used ${used} tokens in 24 hours, and this call may take ${tokens} more. ${setting} is ${settings[setting]}: raise it, or retry the run later.`,
      );
    }
    const id = randomUUID();
    await tx.modelCall.create({ data: { id, lineage, sender, tokens, created_at: new Date() } });
    return id;
  });
}

/** Null leaves the whole reservation as spent, for a call whose cost is not known. */
export async function recordTokenUse(queries: Queries, id: string, spent: number | null): Promise<void> {
  await queries.modelCall.updateMany({ where: { id }, data: { ended: true, tokens: spent ?? undefined } });
}

/** The same name on two forges is two people. */
function senderOf(cause: Cause): string | null {
  const event = eventsOf(cause).at(-1);
  const sender = event?.attributes.sender;
  if (!event || typeof sender !== "string" || !sender) return null;
  return digest([event.forge ?? event.publisher, sender.toLowerCase()]);
}
