import type { PlanInputs } from "../../language/plan.ts";
import { StepWait } from "../../trackers/ledger/attempt.ts";
import { laneOf, usingTracker } from "../../trackers/ledger/outages.ts";
import type { RunServices } from "../services.ts";
import { contextReader } from "./reader.ts";

/** The planner's way to the outside in a live run. Its reads share each forge's pause with the writes. */
export interface LiveInputs extends PlanInputs {
  /** Whether a read failed only because a forge is out of use for now. The rules that erred are then tried again. */
  metOutage(): boolean;
}

export function liveInputs({ settings, forges, db }: RunServices): LiveInputs {
  let metOutage = false;
  const reader = contextReader(settings, forges, (forge, place, read) =>
    usingTracker(db, laneOf(forge, place), read).catch((error: unknown) => {
      if (!(error instanceof StepWait)) throw error;
      metOutage = true;
      throw new Error(error.waitingFor);
    }),
  );
  return { ...reader, metOutage: () => metOutage };
}
