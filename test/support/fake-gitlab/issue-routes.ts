/** The API of issues, merge requests, their notes and their links. */
import { findProject, forbidden, invalid, notFound, page, type Routes, refuse } from "./http.ts";
import type { Issuables } from "./issuables.ts";
import { changesOf } from "./project-routes.ts";
import type { Shapes } from "./shapes.ts";
import { type GitLabState, type Issuable, LEVELS, type Project, same } from "./state.ts";

export function issueRoutes({ project: route, group }: Routes, state: GitLabState, shapes: Shapes, does: Issuables) {
  const isOn = (project: Project, type: string) =>
    type === "issues" ? state.showsIssues(project) : project.repository_access_level !== "disabled";

  function find(project: Project, type: Issuable["type"], iid: string): Issuable {
    const one = project[type][Number(iid) - 1];
    if (!one || one.deleted) notFound();
    if (!isOn(project, type)) (type === "issues" ? notFound : forbidden)();
    return one;
  }

  function changing(project: Project, type: Issuable["type"], iid: string): Issuable {
    const one = find(project, type, iid);
    return project.archived ? forbidden() : one;
  }

  function list(projects: Project[], type: Issuable["type"], request: any, reply: any) {
    const { state: wanted = "all", labels, author_username, assignee_username, updated_before } = request.query;
    const states = ["all", "opened", "closed", ...(type === "issues" ? [] : ["locked", "merged"])];
    if (!states.includes(wanted)) invalid("state does not have a valid value");
    const found = projects
      .flatMap((project) => (isOn(project, type) ? project[type] : []))
      .filter(
        (one) =>
          !one.deleted &&
          (wanted === "all" || one.state === wanted) &&
          (labels?.split(",") ?? []).every((name) =>
            /^none$/i.test(name) ? !one.labels[0] : one.labels.includes(name),
          ) &&
          (!author_username || same(one.author, author_username)) &&
          (!assignee_username || one.assignees.some((name) => same(name, assignee_username))) &&
          (!updated_before || Date.parse(one.updated_at) <= Date.parse(updated_before)),
      );
    found.sort((a, b) => (request.query.sort === "asc" ? a.id - b.id : b.id - a.id));
    return page(request, reply, found).map(shapes.issuable);
  }

  for (const type of ["issues", "merge_requests"] as const) {
    // Issues that we may not read are an empty list, and only merge requests are refused.
    route("GET", `/${type}`, (project, request, reply) =>
      type === "issues" || isOn(project, type) ? list([project], type, request, reply) : forbidden(),
    );
    group("GET", `/${type}`, (path, request, reply) => {
      const projects = state.below(path).filter(({ archived }) => !archived || request.query.non_archived === "false");
      return list(projects, type, request, reply);
    });
    route("GET", `/${type}/:iid`, (project, { params }) => {
      const one = find(project, type, params.iid);
      if (type === "issues") return shapes.issuable(one);
      const { length } = changesOf(one);
      return {
        ...shapes.issuable(one),
        diff_refs: { head_sha: project.branches[one.source_branch]?.id },
        changes_count: length > state.diffLimit ? `${state.diffLimit}+` : `${length}`,
      };
    });
    route("PUT", `/${type}/:iid`, (project, { params, body }) => {
      const known = Object.keys(body ?? {}).filter((key) => key !== "due_date" || type === "issues");
      if (known.length === 0) invalid("title, description are missing, at least one parameter must be provided");
      const one = changing(project, type, params.iid);
      if (one.author !== state.user && !does.mayManage(one, state.user)) forbidden();
      does.update(one, body, state.user);
      return shapes.issuable(one);
    });

    route("GET", `/${type}/:iid/notes`, (project, request, reply) => {
      const { notes } = find(project, type, request.params.iid);
      return page(request, reply, request.query.sort === "asc" ? notes : notes.toReversed()).map(shapes.note);
    });
    route("POST", `/${type}/:iid/notes`, (project, { params, body }, reply) => {
      if (!body?.body) invalid("body is missing");
      const note = does.note(changing(project, type, params.iid), body.body, state.user);
      return note ? shapes.note(note) : reply.code(202).send({ commands_changes: {}, summary: [] });
    });
    route("DELETE", `/${type}/:iid/notes/:note`, (project, { params }) => {
      const { notes } = changing(project, type, params.iid);
      const index = notes.findIndex(({ id }) => id === Number(params.note));
      if (index < 0) notFound();
      notes.splice(index, 1);
    });
  }

  route("POST", "/issues", (project, { body }) => {
    if (!body?.title) invalid("title is missing");
    if (project.archived || !isOn(project, "issues")) forbidden();
    return shapes.issuable(does.open(project, "issues", body, state.user));
  });

  route("GET", "/merge_requests/:iid/reviewers", (project, request, reply) =>
    page(request, reply, find(project, "merge_requests", request.params.iid).reviewers).map(
      ({ username, ...rest }) => ({ user: shapes.user(username), ...rest }),
    ),
  );

  const linksOf = (issue: Issuable) => state.links.filter(({ source, target }) => [source, target].includes(issue));
  route("GET", "/issues/:iid/links", (project, { params }) => {
    const issue = find(project, "issues", params.iid);
    return linksOf(issue).map(({ id, source, target, blocks }) => ({
      ...shapes.issuable(source === issue ? target : source),
      issue_link_id: id,
      link_type: blocks ? (source === issue ? "blocks" : "is_blocked_by") : "relates_to",
    }));
  });
  route("POST", "/issues/:iid/links", (project, { params, body }) => {
    const { target_project_id, target_issue_iid, link_type = "relates_to" } = body;
    if (link_type !== "relates_to" && state.community) invalid("link_type does not have a valid value");
    if (link_type !== "relates_to" && !state.premium) refuse(403, "Blocked issues not available for current license");
    const issue = changing(project, "issues", params.iid);
    const other = find(findProject(state, target_project_id), "issues", target_issue_iid);
    if (!(other.project.members[state.user] >= LEVELS.guest)) forbidden();
    if (linksOf(issue).some((link) => linksOf(other).includes(link))) refuse(409, "Issue(s) already assigned");
    const [source, target] = link_type === "is_blocked_by" ? [other, issue] : [issue, other];
    state.links.push({ id: state.nextId(), source, target, blocks: link_type !== "relates_to" });
    return { source_issue: shapes.issuable(source), target_issue: shapes.issuable(target), link_type };
  });
  route("DELETE", "/issues/:iid/links/:link", (project, { params }) => {
    const link = linksOf(changing(project, "issues", params.iid)).find(({ id }) => id === Number(params.link));
    state.links.splice(state.links.indexOf(link ?? notFound()), 1);
    return { link_type: "relates_to" };
  });
}
