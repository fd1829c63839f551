import { gitea } from "./gitea.ts";
import { uniqueName } from "./servers.ts";

/** Creates an empty repository, and gives its full name. */
export async function freshRepo(org: string): Promise<string> {
  return (await gitea().api("POST", `/orgs/${org}/repos`, { name: uniqueName("repo") })).full_name;
}

/** All of a repository's issues, oldest first. */
export async function issuesIn(repo: string) {
  const issues: any[] = [];
  for (let page = 1; issues.length === (page - 1) * 50; page++) {
    issues.push(...(await gitea().api("GET", `/repos/${repo}/issues?state=all&type=issues&limit=50&page=${page}`)));
  }
  return issues.sort((a, b) => a.number - b.number);
}

export async function commentsOn(repo: string, number: number): Promise<string[]> {
  const comments = await gitea().api("GET", `/repos/${repo}/issues/${number}/comments`);
  return comments.map((comment) => comment.body.replace(/\s*<!--.*-->$/, ""));
}
