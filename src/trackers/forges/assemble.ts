import type { Forge } from "../forge.ts";
import { sameName } from "../losses.ts";
import { type Call, TrackerError } from "../sink.ts";
import type { Dialect } from "./dialect.ts";
import { findComments, findIssues, getIssue, listIssues } from "./lookups.ts";
import { changedFiles } from "./pushes.ts";
import { getRepository, listRepositories, readFile } from "./reads.ts";
import { addLabels, removeLabel } from "./relabel.ts";
import { createComment, createIssue, deleteComment, updateIssue } from "./writes.ts";

/** An account can be renamed. */
const ACCOUNT_TTL_MS = 10 * 60_000;

export function assembleForge(dialect: Dialect): Forge {
  const { name, limits, settleMs, writeGapMs, creationsPerHour, limitsEachOwner } = dialect;
  const { isLinked, unlink, formerNames, hasPublicIssues } = dialect;
  let known = { login: "", until: 0 };

  async function account(call: Call): Promise<string> {
    if (Date.now() >= known.until)
      known = { login: await dialect.fetchAccount(call), until: Date.now() + ACCOUNT_TTL_MS };
    return known.login;
  }

  return {
    name,
    limits,
    settleMs,
    writeGapMs,
    creationsPerHour,
    limitsEachOwner,
    account,
    async link(ref, other, kind, call) {
      // Gitea would allow it, and the issue could never be closed.
      if (ref.number === other.number && sameName(ref.repo, other.repo)) {
        throw new TrackerError(
          "permanent",
          `${ref.repo}#${ref.number} cannot be linked to itself. Name another issue.`,
        );
      }
      await dialect.link(ref, other, kind, call);
    },
    isLinked,
    unlink,
    formerNames,
    hasPublicIssues,
    createIssue: (...args) => createIssue(dialect, ...args),
    findIssues: async (repo, lookup) => findIssues(dialect, repo, await account(lookup), lookup),
    getIssue: (...args) => getIssue(dialect, ...args),
    updateIssue: (...args) => updateIssue(dialect, ...args),
    labels: { add: (...args) => addLabels(dialect, ...args), remove: (...args) => removeLabel(dialect, ...args) },
    createComment: (...args) => createComment(dialect, ...args),
    findComments: async (ref, lookup) => findComments(dialect, ref, await account(lookup), lookup),
    deleteComment: (...args) => deleteComment(dialect, ...args),
    getRepository: (...args) => getRepository(dialect, ...args),
    listRepositories: (...args) => listRepositories(dialect, ...args),
    listIssues: (...args) => listIssues(dialect, ...args),
    readFile: (...args) => readFile(dialect, ...args),
    changedFiles: (...args) => changedFiles(dialect, ...args),
  };
}
