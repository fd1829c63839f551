/**
 * Whether a person can carry out an operation now. Each operation has one function that finds its obstacle, and both
 * the operation and its offer ask that.
 */
import type { Obstacle } from "../common/change.ts";
import type { Caller, Scope } from "../store/tokens.ts";

/** The operations that a person can be offered, with the scope that each needs. */
export const CONTROL_SCOPES = {
  pause: "admin",
  resume: "admin",
  "pause-run": "run",
  "resume-run": "run",
  retry: "run",
  cancel: "run",
  abandon: "run",
  "roll-back": "run",
  keep: "run",
  "cancel-wait": "run",
  release: "admin",
  discard: "admin",
  approve: "approve",
  reject: "approve",
  "retry-parked": "admin",
  "discard-parked": "admin",
} as const satisfies Record<string, Scope>;
export type Control = keyof typeof CONTROL_SCOPES;

export interface Offer {
  control: Control;
  /** What it acts on. */
  id: string;
  /** `impossible`: it would change nothing, whoever asked. `forbidden`: it would work for somebody else. */
  status: "possible" | "impossible" | "forbidden";
  /** Why it is not possible. */
  reason: string | null;
}

/** `refusal` is why this caller may not, whatever the token's scopes. */
export function offer(
  caller: Caller,
  control: Control,
  id: string,
  obstacle: Obstacle | null,
  refusal: string | null = null,
): Offer {
  if (obstacle) return { control, id, status: "impossible", reason: obstacle.reason };
  const scope = CONTROL_SCOPES[control];
  const reason = caller.scopes.includes(scope) ? refusal : `This needs a token with the scope ${scope}.`;
  return { control, id, status: reason ? "forbidden" : "possible", reason };
}
