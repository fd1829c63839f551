/** What a user may do through an organisation's teams. Gitea's own answer leaves out teams with rights for each unit. */

import * as z from "zod";
import type { Permission } from "../forge.ts";
import { listReply, userReply } from "../forges/replies.ts";
import type { Api } from "../http/api.ts";
import { component, repoPath } from "../http/url.ts";
import { refusal } from "../refusals.ts";
import type { Call } from "../sink.ts";
import { sameName } from "../warnings.ts";

const teamReply = z.object({ id: z.number(), units_map: z.record(z.string(), z.string()).nullish() });
type Team = z.infer<typeof teamReply>;

function mayPush({ units_map }: Team): boolean {
  return ["write", "admin", "owner"].includes(units_map?.["repo.code"] ?? "");
}

/** `stated` is what Gitea has answered for the user. */
export async function withTeams(
  api: Api,
  repo: string,
  user: string,
  stated: Permission,
  call: Call,
): Promise<Permission> {
  if (stated === "write" || stated === "admin") return stated;
  const { signal } = call;
  // 405 is a repository of a user.
  const teams = await api.find(listReply(teamReply), { path: `${repoPath(repo)}/teams`, tolerate: [405], signal });
  if (!teams) return stated;

  /** Null when we are not told. Only an owner of the organisation and a team's own members are. */
  async function isInOne(some: Team[]): Promise<boolean | null> {
    let answer: false | null = false;
    for (const { id } of some) {
      const { status } = await api.send({
        path: `/teams/${id}/members/${component(user)}`,
        tolerate: [403, 404],
        signal,
      });
      if (status < 300) return true;
      if (status === 403) answer = null;
    }
    return answer;
  }

  // Everybody who may push can be assigned, and so can some members of other teams.
  const assignable = await api.read(listReply(userReply), { path: `${repoPath(repo)}/assignees`, signal });
  const others = teams.filter((team) => !mayPush(team));
  if (!assignable.some(({ login }) => sameName(login, user))) {
    return stated === "read" || (await isInOne(others)) ? "read" : "none";
  }
  if (others.length === 0) return "write";
  const isWriter = await isInOne(teams.filter(mayPush));
  if (isWriter) return "write";
  // Somebody outside the organisation gets 404 for every team.
  if (isWriter === false && (await isInOne(others))) return "read";
  const owner = repo.split("/")[0];
  throw refusal(`Gitea does not tell our account which teams ${user} is in. Make that account an owner of ${owner}.`);
}
