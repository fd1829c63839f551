import type { TrackerClient } from "../client.ts";
import type { Forge } from "../forge.ts";
import { refusal } from "../refusals.ts";
import { sameName } from "../warnings.ts";
import { assembleConnector, checkToken, type HookDialect } from "./connector.ts";
import type { Dialect, Links } from "./dialect.ts";
import { listIssues, listOwnerIssues } from "./lists.ts";
import { findComments, findIssues, getIssue, listComments } from "./lookups.ts";
import { pullDetails, pullFiles } from "./pulls.ts";
import { changedFiles } from "./pushes.ts";
import { getRepository, listRepositories, permissionOf, readFile } from "./reads.ts";
import { reviewRequests } from "./review-requests.ts";
import { addLabels, createComment, createIssue, deleteComment, removeLabel, updateIssue } from "./writes.ts";

/** An account can be renamed. */
const ACCOUNT_TTL_MS = 10 * 60_000;

export function assembleClient(dialect: Dialect, hooks: HookDialect): TrackerClient {
  const forge = assembleForge(dialect);
  const diagnose: TrackerClient["diagnose"] = (repo, call) => checkToken(hooks, dialect.name, repo, call);
  return { sink: forge, forge, connector: assembleConnector(hooks), diagnose };
}

export function rememberAccount(fetchAccount: Forge["account"]): Forge["account"] {
  let known = { login: "", until: 0 };
  return async (call) => {
    if (Date.now() >= known.until) known = { login: await fetchAccount(call), until: Date.now() + ACCOUNT_TTL_MS };
    return known.login;
  };
}

/** Gitea would link an issue to itself, and it could then never be closed. */
export function linkingOthers({ link, ...rest }: Links): Links {
  return {
    ...rest,
    async link(ref, other, kind, call) {
      if (ref.number === other.number && sameName(ref.repo, other.repo)) {
        throw refusal(`${ref.repo}#${ref.number} cannot be linked to itself. Name another issue.`);
      }
      await link(ref, other, kind, call);
    },
  };
}

function assembleForge(dialect: Dialect): Forge {
  const account = rememberAccount(dialect.fetchAccount);
  const repository: Forge["getRepository"] = (...args) => getRepository(dialect.api, ...args);

  return {
    ...dialect,
    link: linkingOthers(dialect).link,
    account,
    ping: (call) => dialect.fetchAccount(call),
    createIssue: (...args) => createIssue(dialect, ...args),
    findIssues: async (repo, lookup) => findIssues(dialect, repo, await account(lookup), lookup),
    getIssue: (...args) => getIssue(dialect, ...args),
    updateIssue: (...args) => updateIssue(dialect, ...args),
    labels: { add: (...args) => addLabels(dialect, ...args), remove: (...args) => removeLabel(dialect, ...args) },
    reviews: reviewRequests(dialect),
    createComment: (...args) => createComment(dialect, ...args),
    findComments: async (ref, lookup) => findComments(dialect, ref, await account(lookup), lookup),
    deleteComment: (...args) => deleteComment(dialect, ...args),
    getRepository: repository,
    listRepositories: (...args) => listRepositories(dialect, ...args),
    listIssues: (...args) => listIssues(dialect, ...args),
    listOwnerIssues: (...args) => listOwnerIssues(dialect, ...args),
    listComments: (...args) => listComments(dialect, ...args),
    pullDetails: (...args) => pullDetails(dialect, ...args),
    pullFiles: (...args) => pullFiles(dialect, ...args),
    permissionOf: (...args) => permissionOf(dialect, ...args),
    readFile: (...args) => readFile(dialect, ...args),
    changedFiles: (...args) => changedFiles({ ...dialect, getRepository: repository }, ...args),
  };
}
