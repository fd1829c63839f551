/** What a step may carry out of private repositories, and where it would put that. */

import { actionNamed, targetsOf } from "../../actions/registry.ts";
import { canonicalJson, type JsonObject } from "../../common/json.ts";
import { placeName } from "../../trackers/registry.ts";
import { isAmong } from "./globs.ts";
import { grantOf, POLICY_FILE, type Policy } from "./policy.ts";
import { globsAt, type Place } from "./refusals.ts";

/** A repository that something was read from, and that is not known to be public. */
export type Read = {
  /** Null: the default forge. */
  tracker: string | null;
  repo: string;
  /** False: only its forge can say. */
  surelyPrivate: boolean;
  /** It showed no more of the repository than its issues do. */
  issuesOnly?: boolean;
  /** Set where only the steps of this instruction carry it. */
  rule?: string;
};

/** Of something private that is on no forge. `title` names it in a refusal. */
export function privateRead(title: string): Read {
  return { tracker: "", repo: title, surelyPrivate: true };
}

/**
 * Without repeats, and only up to the second repository that is known to be private. Whatever a step writes to, one of
 * those two is another repository, which is enough to refuse a public target.
 */
export function distinctReads(reads: readonly Read[]): Read[] {
  const byValue = new Map(reads.map((read) => [canonicalJson({ ...read, repo: read.repo.toLowerCase() }), read]));
  const names = new Set<string>();
  return [...byValue.values()].filter(
    (read) => names.size < 2 && (!read.surelyPrivate || read.rule || names.add(read.repo.toLowerCase())),
  );
}

/** A step, with all that it has read. */
export type Write = { action: string; input: JsonObject; tracker: string | null; reads: readonly Read[] };

/** A repository that a step writes to, and that has to be private unless all of `reads` are public. */
export interface Exposure {
  target: string;
  reads: Read[];
}

/** `isOwnForge` says whether a read was made on the forge that the step writes to. */
export function exposuresOf(
  source: string,
  { action, input, tracker, reads }: Write,
  policy: Policy | undefined,
  isOwnForge: (read: Read) => boolean,
): Exposure[] {
  if (actionNamed(action).writesText?.(input) === false) return [];
  return targetsOf(action, input)
    .filter((target) => !isAmong(target, globsAt(tracker, grantOf(source, policy).private_to_public)))
    .map((target) => ({
      target,
      reads: reads.filter((read) => read.repo.toLowerCase() !== target.toLowerCase() || !isOwnForge(read)),
    }))
    .filter((exposure) => exposure.reads.length > 0);
}

export function exposureRefusal(source: string, { tracker, repo }: Place, read: Read): string {
  const [from, target] = [read.repo && placeName(read.tracker, read.repo), placeName(tracker, repo)];
  return (
    `it has read from ${from || "a repository"}, which is private, so it cannot write to the public ${target}; ` +
    `the operator can add that to "private_to_public" for ${source} in ${POLICY_FILE}`
  );
}
