/** The search for issues, from "Searching issues and pull requests" and "REST API endpoints for search". */
import type { FastifyInstance } from "fastify";
import { invalid, page, Refusal, refuse, same } from "./http.ts";
import { ownerOf, showIssue } from "./shapes.ts";
import type { FakeIssue, FakeRepo, GitHubState } from "./state.ts";

function isWithin(time: string, range: string): boolean {
  const [, sign, limit] =
    /^([<>]=?)(\d{4}-\d\d-\d\dT[\d:]{8}(?:Z|[+-][\d:]{5}))$/.exec(range) ?? invalid("q", "Search");
  const distance = Date.parse(time) - Date.parse(limit);
  return distance === 0 ? sign.endsWith("=") : distance < 0 === sign.startsWith("<");
}

const QUALIFIERS: Record<string, (value: string, issue: FakeIssue, repo: FakeRepo) => boolean> = {
  org: (owner, _, repo) => same(ownerOf(repo), owner),
  user: (owner, _, repo) => same(ownerOf(repo), owner),
  is: (what, issue) => [issue.state, issue.pull ? "pr" : "issue"].includes(what),
  archived: (flag, _, repo) => String(repo.archived) === flag,
  label: (name, issue) => issue.labels.some((label) => same(label, name)),
  author: (login, issue) => same(issue.author, login),
  assignee: (login, issue) => issue.assignees.some((one) => same(one, login)),
  created: (range, issue) => isWithin(issue.created_at, range),
  updated: (range, issue) => isWithin(issue.updated_at, range),
};

export function searchRoutes(app: FastifyInstance, state: GitHubState) {
  app.get("/search/issues", async (request: any, reply) => {
    const { q, sort, order = "desc", per_page = 30, page: number = 1 } = request.query;
    if (state.searchesLeft-- <= 0) {
      state.searchesLeft = 30;
      reply.header("x-ratelimit-remaining", 0).header("x-ratelimit-reset", Date.parse(state.now()) / 1000 + 1);
      refuse(403, "API rate limit exceeded");
    }
    const terms = [...q.matchAll(/(-?)(\w+):(?:"([^"]*)"|(\S+))|\S+/g)].map(([, not, name, quoted, plain]) => {
      const test = QUALIFIERS[name] ?? invalid("q", "Search");
      return (issue: FakeIssue, repo: FakeRepo) => test(quoted ?? plain, issue, repo) !== Boolean(not);
    });
    if (!/\bis:(issue|pr)\b/.test(q)) throw new Refusal(422, "Query must include 'is:issue' or 'is:pull-request'");
    if ((number - 1) * per_page >= 1000) throw new Refusal(422, "Only the first 1000 search results are available");

    const visible = state.repos.filter(
      (repo) => !repo.hidden && (!repo.private || [undefined, ownerOf(repo)].includes(request.installedFor)),
    );
    const found = visible
      .flatMap((repo) => repo.issues.map((issue) => ({ repo, issue })))
      .filter(({ repo, issue }) => !issue.deleted && terms.every((term) => term({ ...issue, ...issue.indexed }, repo)));
    if (sort === "created") found.sort((a, b) => a.issue.created_at.localeCompare(b.issue.created_at));
    if (order === "desc") found.reverse();
    const items = page(request, reply, found.slice(0, 1000)).map(({ repo, issue }) => ({
      ...showIssue(repo, issue),
      body: issue.body ?? "",
    }));
    return { total_count: found.length, incomplete_results: false, items };
  });
}
