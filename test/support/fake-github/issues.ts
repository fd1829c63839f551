import type { FastifyInstance } from "fastify";
import { invalid, page, refuse, repoRoutes, same } from "./http.ts";
import { issueUrl, showIssue as show, showLabel } from "./shapes.ts";
import type { FakeIssue, FakeRepo, GitHubState } from "./state.ts";

export function issueRoutes(app: FastifyInstance, state: GitHubState) {
  const route = repoRoutes(app, state);

  function showComment(
    repo: FakeRepo,
    issue: FakeIssue,
    { id, body, author, updated_at }: FakeIssue["comments"][number],
  ) {
    return {
      id,
      body,
      user: { login: author },
      created_at: updated_at,
      html_url: `${issueUrl(repo, issue)}#issuecomment-${id}`,
    };
  }

  function issueOf(repo: FakeRepo, request: any): FakeIssue {
    const issue = repo.issues[request.params.number - 1] ?? refuse();
    if (!repo.has_issues) refuse(410, "Issues are disabled for this repo");
    return issue.deleted ? refuse(410, "This issue was deleted") : issue;
  }

  function validated(repo: FakeRepo, { title, body, labels, assignees, milestone }: any): Partial<FakeIssue> {
    if (title !== undefined && (!title.trim() || [...title].length > 256)) invalid("title");
    if ([...(body ?? "")].length > 65_536) invalid("body");
    const fields: any = { title, body };
    if (repo.can_push) {
      if (assignees?.length > 10) invalid("assignees");
      fields.assignees = assignees?.map(
        (login) => repo.assignable.find((known) => same(known, login)) ?? invalid("assignees"),
      );
      if (milestone && !repo.milestones[milestone - 1]) invalid("milestone");
      if (labels?.some((name) => [...name].length > 50)) invalid("name", "Label");
      fields.labels = labels?.map(
        (name) => repo.labels.find((known) => same(known, name)) ?? repo.labels[repo.labels.push(name) - 1],
      );
      fields.milestone = milestone;
    }
    return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
  }

  function countCreation() {
    if (state.creationsLeft-- <= 0)
      refuse(403, "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.");
  }

  route("POST", "/issues", (repo, request, reply) => {
    if (!repo.has_issues) refuse(410, "Issues are disabled for this repo");
    countCreation();
    const issue = state.addIssue(repo, { ...validated(repo, { title: "", ...request.body }), author: request.login });
    return reply.code(201).send(show(repo, issue));
  });

  route("GET", "/issues", (repo, request, reply) => {
    const { state: wanted = "open", creator, assignee, labels, direction } = request.query;
    const issues = repo.issues.filter(
      (issue) =>
        !issue.deleted &&
        (repo.has_issues || issue.pull) &&
        [issue.state, "all"].includes(wanted) &&
        (!creator || same(issue.author, creator)) &&
        (!assignee || issue.assignees.some((login) => same(login, assignee))) &&
        (labels?.split(",") ?? []).every((name) => issue.labels.some((label) => same(label, name))),
    );
    return page(request, reply, direction === "asc" ? issues : issues.reverse()).map((issue) => show(repo, issue));
  });

  route("GET", "/issues/:number", (repo, request) => show(repo, issueOf(repo, request)));

  route("PATCH", "/issues/:number", (repo, request) => {
    const issue = Object.assign(issueOf(repo, request), validated(repo, request.body), { updated_at: state.now() });
    const { state: next, state_reason } = request.body;
    if (next && next !== issue.state) {
      Object.assign(issue, { state: next, state_reason: next === "open" ? "reopened" : (state_reason ?? "completed") });
    }
    return show(repo, issue);
  });

  /** `change` gives the issue's new labels. */
  function relabel(repo: FakeRepo, request: any, change: (labels: string[]) => string[]) {
    const issue = issueOf(repo, request);
    if (!repo.can_push) refuse(403, "Must have push access to change labels.");
    Object.assign(issue, { labels: [...new Set(change(issue.labels))], updated_at: state.now() });
    return issue.labels.map((name) => showLabel(repo, name));
  }
  route("POST", "/issues/:number/labels", (repo, request) =>
    relabel(repo, request, (labels) => [...labels, ...validated(repo, request.body).labels]),
  );
  route("DELETE", "/issues/:number/labels/:label", (repo, request) =>
    relabel(repo, request, (labels) => {
      const kept = labels.filter((name) => !same(name, request.params.label));
      return kept.length < labels.length ? kept : refuse(404, "Label does not exist");
    }),
  );

  route("POST", "/issues/:number/comments", (repo, request, reply) => {
    const issue = issueOf(repo, request);
    countCreation();
    if (!request.body.body || [...request.body.body].length > 65_536) invalid("body", "IssueComment");
    const comment = { id: state.nextId(), body: request.body.body, author: request.login, updated_at: state.now() };
    issue.comments.push(comment);
    return reply.code(201).send(showComment(repo, issue, comment));
  });

  route("GET", "/issues/:number/comments", (repo, request, reply) => {
    const issue = issueOf(repo, request);
    const comments = issue.comments.filter(({ updated_at }) => updated_at >= (request.query.since ?? ""));
    return page(request, reply, comments).map((comment) => showComment(repo, issue, comment));
  });

  route("DELETE", "/issues/comments/:id", (repo, request) => {
    const id = Number(request.params.id);
    const issue = repo.issues.find(({ comments }) => comments.some((comment) => comment.id === id)) ?? refuse();
    issue.comments = issue.comments.filter((comment) => comment.id !== id);
  });

  const anyRoute = route;
  for (const [field, path, key, removal] of [
    ["blocked_by", "dependencies/blocked_by", "issue_id", "dependencies/blocked_by/:id"],
    ["sub_issues", "sub_issues", "sub_issue_id", "sub_issue"],
  ] as const) {
    const route: typeof anyRoute = (method, below, handle) =>
      anyRoute(method, below, (...args) => (state.links.includes(field) ? handle(...args) : refuse()));
    const everyIssue = () => state.repos.flatMap((repo) => repo.issues.map((issue) => ({ repo, issue })));
    route("GET", `/issues/:number/${path}`, (repo, request, reply) => {
      const linked = everyIssue().filter(({ issue }) => issueOf(repo, request)[field].includes(issue.id));
      return page(request, reply, linked).map((other) => show(other.repo, other.issue));
    });
    route("POST", `/issues/:number/${path}`, (repo, request, reply) => {
      const issue = issueOf(repo, request);
      const other = everyIssue().find((entry) => entry.issue.id === request.body[key])?.issue ?? refuse();
      if (issue[field].includes(other.id) || other[field].includes(issue.id) || other === issue) invalid(key);
      issue[field].push(other.id);
      return reply.code(201).send(show(repo, issue));
    });
    route("DELETE", `/issues/:number/${removal}`, (repo, request) => {
      const issue = issueOf(repo, request);
      const id = Number(request.params.id ?? request.body[key]);
      if (!issue[field].includes(id)) refuse();
      issue[field] = issue[field].filter((linked) => linked !== id);
      return show(repo, issue);
    });
  }

  route("GET", "/labels", (repo, request, reply) =>
    page(
      request,
      reply,
      repo.labels.map((name) => showLabel(repo, name)),
    ),
  );
  route("GET", "/milestones", (repo, request, reply) =>
    page(
      request,
      reply,
      request.query.state === "closed"
        ? []
        : repo.milestones.map((title, index) => ({ id: 900 + index, number: index + 1, title })),
    ),
  );
  route("GET", "/assignees/:login", (repo, request) => {
    if (!repo.assignable.some((login) => same(login, request.params.login))) refuse();
  });
}
