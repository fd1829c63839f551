/** The action of the step that asks the model. A rule cannot name it. */
export const INSTRUCTION_ACTION = "instruction";

export const DEFAULT_TOKENS_PER_CALL = 32_000;
