import type { PlanInputs } from "../../language/plan.ts";
import type { LoadedRun } from "../load.ts";
import type { RunServices } from "../services.ts";

/** The planner's way to the outside in a live run. */
export interface LiveInputs extends PlanInputs {
  /** The private repositories that the cause and the values read so far came from. */
  privateReads(): string[];
  /** Set when a read failed only because a forge is out of use for now. The rules that erred are then tried again. */
  outage(): string | null;
}

export function liveInputs(_services: RunServices, _loaded: LoadedRun): LiveInputs {
  return {
    fetchContext: (request) => Promise.reject(new Error(`${request.type} sources cannot be read`)),
    completeList: (_event, attribute) => Promise.reject(new Error(`the list ${attribute} is incomplete`)),
    privateReads: () => [],
    outage: () => null,
  };
}
