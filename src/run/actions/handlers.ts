import { INSTRUCTION_ACTION } from "../../language/instructions/constants.ts";
import type { Step } from "../../store/steps.ts";
import { instructionHandler } from "../instructions/handler.ts";
import { CHAIN_HANDLERS } from "./chains.ts";
import { type ActionHandler, StepFailure } from "./handler.ts";
import { ISSUE_HANDLERS } from "./issues.ts";
import { KEYED_HANDLERS } from "./keyed.ts";

const BUILT_IN = new Map<string, ActionHandler>(
  Object.entries({ ...ISSUE_HANDLERS, ...KEYED_HANDLERS, [INSTRUCTION_ACTION]: instructionHandler, ...CHAIN_HANDLERS }),
);

export function handlerOf({ action }: Pick<Step, "action">): ActionHandler {
  return BUILT_IN.get(action) ?? { perform: () => Promise.reject(new StepFailure(`There is no action ${action}.`)) };
}
