/** Pull requests, their files, their reviews and the requests for them. */
import type { FastifyInstance } from "fastify";
import { filesOfPull } from "./contents.ts";
import { page, refuse, repoRoutes, same } from "./http.ts";
import { showPull } from "./shapes.ts";
import type { FakeRepo, GitHubState } from "./state.ts";

export function reviewRoutes(app: FastifyInstance, state: GitHubState) {
  const route = repoRoutes(app, state);
  const pullOf = (repo: FakeRepo, { params }: any) =>
    repo.issues.find(({ number, pull }) => pull && number === Number(params.number)) ?? refuse();

  route("GET", "/pulls", (repo, request, reply) => {
    const pulls = repo.issues.filter((one) => one.pull && [one.state, "all"].includes(request.query.state ?? "open"));
    return page(request, reply, pulls.reverse()).map((pull) => showPull(repo, pull));
  });

  route("GET", "/pulls/:number", (repo, request) => {
    const pull = pullOf(repo, request);
    return { ...showPull(repo, pull), changed_files: filesOfPull(repo, pull).length };
  });

  route("GET", "/pulls/:number/files", (repo, request, reply) =>
    page(request, reply, filesOfPull(repo, pullOf(repo, request)).slice(0, 3000)),
  );

  route("GET", "/pulls/:number/reviews", (repo, request, reply) =>
    page(request, reply, pullOf(repo, request).reviews).map(({ author, ...rest }) => ({
      ...rest,
      user: { login: author },
    })),
  );

  route("POST", "/pulls/:number/requested_reviewers", (repo, request, reply) => {
    const pull = pullOf(repo, request);
    const { reviewers = [], team_reviewers = [] } = request.body;
    if (reviewers.some((login) => same(login, pull.author)))
      refuse(422, "Review cannot be requested from pull request author.");
    const among = (known: string[]) => (name: string) =>
      known.find((one) => same(one, name)) ?? refuse(422, "Reviews may only be requested from collaborators.");
    const [users, teams] = [reviewers.map(among(repo.assignable)), team_reviewers.map(among(repo.teams))];
    pull.requested_reviewers = [...new Set([...pull.requested_reviewers, ...users])];
    pull.requested_teams = [...new Set([...pull.requested_teams, ...teams])];
    return reply.code(201).send(showPull(repo, pull));
  });

  route("DELETE", "/pulls/:number/requested_reviewers", (repo, request) => {
    const pull = pullOf(repo, request);
    const without = (names: string[], gone: string[] = []) =>
      names.filter((name) => !gone.some((one) => same(one, name)));
    pull.requested_reviewers = without(pull.requested_reviewers, request.body.reviewers);
    pull.requested_teams = without(pull.requested_teams, request.body.team_reviewers);
    return showPull(repo, pull);
  });
}
