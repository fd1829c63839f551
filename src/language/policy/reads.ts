/** What a step may carry out of private repositories, and where it would put that. */
import { canonicalJson, type JsonObject } from "../json.ts";
import { isAmong } from "./globs.ts";
import { grantOf, POLICY_FILE, type Policy } from "./policy.ts";
import { targetsOf } from "./refusals.ts";

/** A repository that something was read from, and that is not known to be public. */
export type Read = {
  /** Null: the default forge. */
  tracker: string | null;
  repo: string;
  /** False: only its forge can say. */
  surelyPrivate: boolean;
  /** Set where only the steps of this instruction carry it. */
  rule?: string;
};

/** Without repeats. Of two private repositories one is foreign to any target, so further ones would add nothing. */
export function distinctReads(reads: readonly Read[]): Read[] {
  const byValue = new Map(reads.map((read) => [canonicalJson({ ...read, repo: read.repo.toLowerCase() }), read]));
  const names = new Set<string>();
  return [...byValue.values()].filter(
    (read) => names.size < 2 && (!read.surelyPrivate || read.rule || names.add(read.repo.toLowerCase())),
  );
}

/** A repository that a step writes to, and that has to be private unless all of `reads` are public. */
export interface Exposure {
  target: string;
  reads: Read[];
}

/** `isOwnForge` says whether a read was made on the forge that the step writes to. */
export function exposuresOf(
  source: string,
  { action, input, reads }: { action: string; input: JsonObject; reads: readonly Read[] },
  policy: Policy | undefined,
  isOwnForge: (read: Read) => boolean,
): Exposure[] {
  const onlyCloses = (action === "issue.resolve" || action === "issue.close") && !input.comment;
  if (onlyCloses) return [];
  return targetsOf(action, input)
    .filter((target) => !isAmong(target, grantOf(source, policy).private_to_public))
    .map((target) => ({
      target,
      reads: reads.filter((read) => read.repo.toLowerCase() !== target.toLowerCase() || !isOwnForge(read)),
    }))
    .filter((exposure) => exposure.reads.length > 0);
}

export function exposureRefusal(source: string, target: string, read: Read): string {
  return (
    `it has read from ${read.repo || "a repository"}, which is private, so it cannot write to the public ${target}; ` +
    `the operator can add that to "private_to_public" for ${source} in ${POLICY_FILE}`
  );
}
