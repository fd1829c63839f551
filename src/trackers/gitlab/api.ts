/** GitLab's REST API, and the paths in it. */
import * as z from "zod";
import { missing, tokenOf, urlOf } from "../client.ts";
import type { Pager } from "../forges/dialect.ts";
import { type Api, createApi, jsonTransport, type Transport } from "../http/api.ts";
import type { Server } from "../http/exchange.ts";
import { complaint } from "../http/failures.ts";
import { linkPager } from "../http/pages.ts";
import { component } from "../http/url.ts";
import type { Tracker } from "../kind.ts";
import { refusal } from "../refusals.ts";
import { type IssueRef, TrackerError } from "../sink.ts";
import { isProjectPath } from "./names.ts";

export type GitLabApi = Api & {
  list: Pager;
  /** Where its pages are. */
  webUrl: string;
};

const PROJECT = /^\/projects\/[^/]+/;
const projectState = z.object({ id: z.number(), archived: z.boolean(), issues_access_level: z.string() }).partial();

export function gitlabApi(tracker: Tracker): GitLabApi {
  const url = urlOf(tracker) ?? missing(tracker, "url", "the address of your GitLab, such as https://gitlab.com");
  const token = tokenOf(tracker) ?? missing(tracker, "token", "an access token with the scope api");
  const webUrl = url.replace(/\/api\/v4$/, "");
  const server: Server = { name: "GitLab", url: `${webUrl}/api/v4`, settings: tracker.variables };
  const api = createApi(server, withProjectState(jsonTransport(server, `Bearer ${token}`)));
  return { ...api, list: linkPager(api), webUrl };
}

/**
 * Two refusals depend on the project. A write under its former path gets 405, and is sent again by its id. A bare 403
 * does not say that it is archived or has no issues, so that is added.
 */
function withProjectState(send: Transport): Transport {
  return async (request) => {
    const reply = await send(request);
    const [path] = PROJECT.exec(request.path) ?? [];
    const hasMoved = reply.status === 405 && /moved project/i.test(complaint(reply));
    if (!path || !(hasMoved || (reply.status === 403 && complaint(reply) === "403 Forbidden"))) return reply;

    const asked = await send({ path, signal: request.signal });
    const project = projectState.safeParse(asked.data).data;
    if (hasMoved && project?.id)
      return send({ ...request, path: request.path.replace(path, `/projects/${project.id}`) });
    // The write was refused, so it is safe to try again when GitLab answers.
    if (hasMoved && asked.status >= 500) throw new TrackerError("unavailable", `GitLab answered ${asked.status}.`);
    if (project?.archived && request.method) return { ...reply, data: { message: "The project is archived" } };
    if (project?.issues_access_level === "disabled" && request.path.startsWith(`${path}/issues`)) {
      return { ...reply, data: { message: "Issues are switched off in the project" } };
    }
    return reply;
  };
}

export function projectPath(repo: string): string {
  if (!isProjectPath(repo)) throw refusal(`${JSON.stringify(repo)} is not a project. Write it as group/name.`);
  return `/projects/${component(repo)}`;
}

export function groupPath(group: string): string {
  return `/groups/${component(group)}`;
}

/** Below a project, both in the API and among its pages. */
export function itemPath({ number, is_pull_request }: IssueRef): string {
  return `/${is_pull_request ? "merge_requests" : "issues"}/${Number(number)}`;
}

export function issuePath(ref: IssueRef): string {
  return projectPath(ref.repo) + itemPath(ref);
}

export function mergeRequestPath(ref: IssueRef): string {
  return issuePath({ ...ref, is_pull_request: true });
}
