import { INSTRUCTION_ACTION } from "../../language/instructions/constants.ts";
import type { Step } from "../../store/steps.ts";
import { instructionHandler } from "../instructions/handler.ts";
import { CHAIN_HANDLERS } from "./chains.ts";
import type { ActionHandler } from "./handler.ts";
import { ISSUE_HANDLERS } from "./issues.ts";
import { KEYED_HANDLERS } from "./keyed.ts";
import { NOTIFY_HANDLER } from "./notify.ts";
import { CANNOT_UNDO, OPERATOR_HANDLER, REFUSING_UNDO } from "./operator/handler.ts";

const BUILT_IN = new Map<string, ActionHandler>(
  Object.entries({
    ...ISSUE_HANDLERS,
    ...KEYED_HANDLERS,
    [INSTRUCTION_ACTION]: instructionHandler,
    ...CHAIN_HANDLERS,
    notify: NOTIFY_HANDLER,
    [CANNOT_UNDO]: REFUSING_UNDO,
  }),
);

export function handlerOf({ action }: Pick<Step, "action">): ActionHandler {
  return BUILT_IN.get(action) ?? OPERATOR_HANDLER;
}
