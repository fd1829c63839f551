/** Reading projects, and what a user may do in them. */
import pLimit from "p-limit";
import * as z from "zod";
import type { Forge, Permission } from "../forge.ts";
import { component } from "../http/url.ts";
import { refusal } from "../refusals.ts";
import type { Call } from "../sink.ts";
import { type GitLabApi, groupPath, issuePath, projectPath } from "./api.ts";
import type { Ids } from "./ids.ts";
import { issueReply, type ProjectReply, projectReply, toRepository } from "./replies.ts";

export const ROLES = { guest: 10, reporter: 20, developer: 30, maintainer: 40 };
const PROJECTS_AT_ONCE = 4;

const memberReply = z.object({ access_level: z.number(), state: z.string().default("active") });

export function readProject(api: GitLabApi, repo: string, { signal }: Call): Promise<ProjectReply> {
  return api.read(projectReply, { path: projectPath(repo), signal });
}

export async function isGroup(api: GitLabApi, name: string, { signal }: Call): Promise<boolean> {
  const request = { path: groupPath(name), query: { with_projects: "false" }, tolerate: [404], signal };
  return (await api.send(request)).status !== 404;
}

/** Of a group with its subgroups, or of a user. */
export async function* projectsOf(api: GitLabApi, owner: string, call: Call): AsyncGenerator<ProjectReply> {
  const parent = (await isGroup(api, owner, call)) ? groupPath(owner) : `/users/${component(owner)}`;
  const query = { include_subgroups: "true", with_shared: "false", order_by: "id", sort: "asc" };
  yield* api.list(projectReply, { path: `${parent}/projects`, query, signal: call.signal });
}

/** Without those that are gone. */
export async function projectsNamed(
  api: GitLabApi,
  names: Set<string>,
  { signal }: Call,
): Promise<Map<string, ProjectReply | null>> {
  const inTurn = pLimit(PROJECTS_AT_ONCE);
  const read = async (name: string) =>
    [name, await api.find(projectReply, { path: projectPath(name), tolerate: [404], signal })] as const;
  return new Map(await inTurn.map(names, read).finally(inTurn.clearQueue));
}

type Projects = Pick<
  Forge,
  "getRepository" | "hasPublicIssues" | "isConfidential" | "listRepositories" | "permissionOf"
>;

export function gitlabProjects(api: GitLabApi, ids: Ids): Projects {
  return {
    getRepository: async (repo, call) => toRepository(await readProject(api, repo, call)),

    async hasPublicIssues(repo, call) {
      const { visibility, issues_access_level, merge_requests_access_level } = await readProject(api, repo, call);
      return visibility === "public" && [issues_access_level, merge_requests_access_level].includes("enabled");
    },

    async isConfidential(ref, call) {
      const project = await readProject(api, ref.repo, call);
      if (ref.is_pull_request) return project.merge_requests_access_level === "private";
      if (project.issues_access_level === "private") return true;
      const issue = await api.find(issueReply, { path: issuePath(ref), tolerate: [404], signal: call.signal });
      return issue?.confidential === true;
    },

    async listRepositories(owner, read) {
      const found = new Map<number, ProjectReply>();
      for await (const project of projectsOf(api, owner, read)) {
        if (found.set(project.id, project).size > read.max) {
          throw refusal(`${owner} has more than ${read.max} projects, which is the most that can be listed.`);
        }
      }
      return [...found.values()].map(toRepository).sort((a, b) => a.full_name.localeCompare(b.full_name, "en"));
    },

    async permissionOf(repo, user, call): Promise<Permission> {
      const { visibility } = await readProject(api, repo, call);
      const id = await ids.user(user, call);
      if (id === undefined) return "none";
      // With `all`, a role in one of the project's groups counts too.
      const path = `${projectPath(repo)}/members/all/${id}`;
      const member = await api.find(memberReply, { path, tolerate: [404], signal: call.signal });
      const level = member?.state === "active" ? member.access_level : 0;
      if (level >= ROLES.maintainer) return "admin";
      if (level >= ROLES.developer) return "write";
      return level >= ROLES.guest || visibility !== "private" ? "read" : "none";
    },
  };
}
