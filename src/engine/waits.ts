/** What a run or a step waits for. Code goes by the kind and the key; the sentence is made only to be shown. */

type PersonWait = "approval" | "release" | "resume" | "continue" | "rollback" | "token" | "abandon";
type TrackerWait = "tracker" | "repository" | "line" | "pace" | "proof" | "search" | "key";
type WorkerWait = "capability" | "room" | "worker" | "model" | "budget";
export type WaitKind =
  PersonWait | TrackerWait | WorkerWait | "throttle" | "context" | "run" | "service" | "retry" | "fault";

type Sentence = (key: string, detail: string) => string;

const inBrackets = (detail: string): string => detail && ` (${detail})`;

/** Only a person can end these. */
const FOR_PERSON: Record<PersonWait, Sentence> = {
  approval: () => "approval",
  release: (_key, cap) => `a person to release it: ${cap}`,
  /** The key is the definition's lineage. */
  resume: (_key, detail) => `an operator to resume its definition${inBrackets(detail)}`,
  continue: (_key, detail) => `an operator to run \`continue\`${inBrackets(detail)}`,
  rollback: () => "an operator to run `rollback` or `retry`",
  token: () => "an operator to confirm or revoke the token that started it",
  abandon: (tracker, detail) =>
    `an operator to run \`cancel --abandon\`: ${tracker} may have the write, which is not sent again${inBrackets(detail)}`,
};

const SENTENCES: Record<WaitKind, Sentence> = {
  ...FOR_PERSON,
  throttle: (time) => `its turn under the throttle, at ${time}`,
  context: (_key, reason) => `its context: ${reason}`,
  key: () => "an earlier write to the same key",
  run: (id) => `the run ${id}`,
  /** The key names a circuit breaker: see trackers/ledger/outages.ts. */
  tracker: (breaker, reason) => `${breaker.replace(":*", "")}: ${reason}`,
  /** The key of these two is a tracker's name, a colon and a repository. */
  repository: (repo, reason) => `another try at ${repo}: ${reason}`,
  line: (repo) => `its turn at ${repo}, which answers slowly`,
  pace: (lane, limit) => `its turn to write to ${lane}${limit && `, which takes ${limit}`}`,
  proof: (tracker, why) => `proof of whether ${tracker} stored the write (${why})`,
  search: (repo) => `the search of ${repo} for our earlier issues`,
  service: (name, reason) => `${name}: ${reason}`,
  model: () => "its turn at the model",
  budget: () => "other calls to the model, which have reserved the budget",
  capability: (name) => `capability ${name}`,
  room: (action) => `a worker with room for ${action}`,
  worker: (id) => (id ? `a sign of life from the worker ${id}` : "another worker"),
  retry: (_key, nextTry) => nextTry,
  fault: (_key, message) => `another try after a fault: ${message.trim().replace(/\s+/g, " ")}`,
};

export const WAITS_FOR_PERSON = Object.keys(FOR_PERSON) as WaitKind[];
/** Each is a sleep until the next try, which `retry` cuts short. */
export const WAITS_AFTER_TROUBLE: WaitKind[] = [
  "tracker",
  "repository",
  "proof",
  "context",
  "service",
  "retry",
  "fault",
];

export interface Wait {
  kind: WaitKind;
  /** Which one of its kind. */
  key?: string | null;
  /** What the other side said, for people to read. */
  detail?: string | null;
}

type WaitColumns = Record<"wait_kind" | "wait_key" | "wait_detail", string | null>;

export function waitColumns(wait: Wait | null): WaitColumns {
  return { wait_kind: wait?.kind ?? null, wait_key: wait?.key ?? null, wait_detail: wait?.detail ?? null };
}

export function waitOf({ wait_kind, wait_key, wait_detail }: WaitColumns): Wait | null {
  return wait_kind === null ? null : { kind: wait_kind as WaitKind, key: wait_key, detail: wait_detail };
}

/** Completes "waiting for …". */
export function describeWait({ kind, key, detail }: Wait): string {
  return SENTENCES[kind](key ?? "", detail ?? "");
}

export function waitingFor(row: WaitColumns): string | null {
  const wait = waitOf(row);
  return wait && describeWait(wait);
}
