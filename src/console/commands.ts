/** What the console's buttons do, and the scope that each needs. */
import { decideApproval } from "../operations/approvals.ts";
import { setPaused } from "../operations/definitions.ts";
import { decideParked } from "../operations/events.ts";
import { cancelRun, decideHeld, retryFailed, rollBackRun, setRunPaused } from "../operations/run-control.ts";
import { cancelWait } from "../operations/waits.ts";
import type { Scope } from "../store/tokens.ts";
import type { Visit } from "./visit.ts";

interface Command {
  scope: Scope;
  /** Shown on the page that the button was on. */
  notice: string;
  run(visit: Visit): Promise<unknown>;
}

function decide({ store, caller, id, fields }: Visit, verdict: "approve" | "reject"): Promise<unknown> {
  return decideApproval(store, caller, id, { verdict, reason: fields.reason });
}

export const COMMANDS = {
  pause: {
    scope: "admin",
    notice: "Paused. It starts no run and begins no step until it is resumed.",
    run: ({ store, id, caller }) => setPaused(store, id, caller.name),
  },
  resume: { scope: "admin", notice: "Resumed.", run: ({ store, id }) => setPaused(store, id, null) },
  retry: { scope: "run", notice: "What failed is being tried again.", run: ({ store, id }) => retryFailed(store, id) },
  cancel: { scope: "run", notice: "The run is being cancelled.", run: ({ store, id }) => cancelRun(store, id) },
  "cancel-wait": {
    scope: "run",
    notice: "The wait is cancelled.",
    run: ({ store, id, caller }) => cancelWait(store, id, caller.name),
  },
  abandon: {
    scope: "run",
    notice: "Abandoned. The tracker may have what the run sent.",
    run: ({ store, id }) => cancelRun(store, id, { abandon: true }),
  },
  "resume-run": { scope: "run", notice: "The run goes on.", run: ({ store, id }) => setRunPaused(store, id, false) },
  "roll-back": {
    scope: "run",
    notice: "The run is being rolled back.",
    run: ({ store, id }) => rollBackRun(store, id, "compensate"),
  },
  keep: {
    scope: "run",
    notice: "The run keeps what it has done.",
    run: ({ store, id }) => rollBackRun(store, id, "keep"),
  },
  release: { scope: "admin", notice: "Released.", run: ({ store, id }) => decideHeld(store, id, "release") },
  discard: { scope: "admin", notice: "Discarded.", run: ({ store, id }) => decideHeld(store, id, "discard") },
  approve: { scope: "approve", notice: "Approved.", run: (visit) => decide(visit, "approve") },
  reject: { scope: "approve", notice: "Rejected.", run: (visit) => decide(visit, "reject") },
  "retry-parked": {
    scope: "admin",
    notice: "The message is with the router again.",
    run: ({ store, id }) => decideParked(store, id, "retry"),
  },
  "discard-parked": {
    scope: "admin",
    notice: "Discarded.",
    run: ({ store, id }) => decideParked(store, id, "discard"),
  },
} satisfies Record<string, Command>;

export type CommandName = keyof typeof COMMANDS;

export function commandNamed(name: string | undefined): Command | undefined {
  return name && Object.hasOwn(COMMANDS, name) ? COMMANDS[name as CommandName] : undefined;
}
