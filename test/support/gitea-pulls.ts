import { gitea } from "./gitea.ts";
import { uniqueName } from "./servers.ts";

/** Creates an account, and gives its name. The administrator acts as it with `?sudo=`. */
export async function freshUser(): Promise<string> {
  const username = uniqueName("user");
  const account = { username, password: "a long password", email: `${username}@example.com` };
  await gitea().api("POST", "/admin/users", { ...account, must_change_password: false });
  return username;
}

/** Creates a team that has all of the organisation's repositories. */
export async function addTeam(org: string, name: string, permission: "read" | "write", members: string[]) {
  const { api } = gitea();
  const units_map = { "repo.code": permission, "repo.issues": permission, "repo.pulls": permission };
  const team = await api("POST", `/orgs/${org}/teams`, {
    name,
    permission,
    units_map,
    includes_all_repositories: true,
  });
  for (const member of members) await api("PUT", `/teams/${team.id}/members/${member}`);
}

/** Commits a new file. `where` is `{branch}`, or `{new_branch}` for one that starts at the default branch. */
export function addFile(repo: string, path: string, where: object) {
  return gitea().api("POST", `/repos/${repo}/contents/${path}`, { content: btoa(path), ...where });
}

/** Opens a pull request from a new branch that adds one file. */
export async function openPull(repo: string, author: string, path: string, title = "Change") {
  const head = uniqueName("branch");
  await addFile(repo, path, { new_branch: head });
  const { number } = await gitea().api("POST", `/repos/${repo}/pulls?sudo=${author}`, { head, base: "main", title });
  return { number: number as number, head };
}

/** The users and teams who are asked for a review and have not given it, sorted. */
export async function askedOn(repo: string, number: number): Promise<string[]> {
  const reviews = await gitea().api("GET", `/repos/${repo}/pulls/${number}/reviews`);
  return reviews
    .flatMap(({ state, user, team }) => (state === "REQUEST_REVIEW" ? (team?.name ?? user.login) : []))
    .sort();
}
