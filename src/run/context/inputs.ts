import type { PlanInputs } from "../../language/plan.ts";
import { StepWait } from "../../trackers/ledger/attempt.ts";
import { usingTracker } from "../../trackers/ledger/outages.ts";
import type { RunServices } from "../services.ts";
import { contextReader } from "./reader.ts";

/** The planner's way to the outside in a live run. Its reads share each forge's pause with the writes. */
export interface LiveInputs extends PlanInputs {
  /** Set when a read failed only because a forge is out of use for now. The rules that erred are then tried again. */
  outage(): string | null;
}

export function liveInputs({ settings, forges, db }: RunServices): LiveInputs {
  let outage: string | null = null;
  const reader = contextReader(settings, forges, (forge, read) =>
    usingTracker(db, forge.name, read).catch((error: unknown) => {
      if (!(error instanceof StepWait)) throw error;
      outage = error.waitingFor;
      throw new Error(outage);
    }),
  );
  return { ...reader, outage: () => outage };
}
