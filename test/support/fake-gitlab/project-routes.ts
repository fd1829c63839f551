/** The API of users, groups, projects and their code. */
import { invalid, notFound, page, type Routes, refuse } from "./http.ts";
import type { Shapes } from "./shapes.ts";
import { type Commit, type GitLabState, type Issuable, type Project, same, sha1 } from "./state.ts";

function commitAt({ branches, commits }: Project, ref = "HEAD"): Commit | undefined {
  return branches[ref === "HEAD" ? "main" : ref] ?? commits.find(({ id }) => id === ref);
}

function historyOf(commit: Commit | undefined, found = new Set<Commit>()): Set<Commit> {
  if (commit && !found.has(commit)) for (const parent of found.add(commit) && commit.parents) historyOf(parent, found);
  return found;
}

function mergeBase(project: Project, one: Commit, other: Commit): Commit | undefined {
  return project.commits.findLast((commit) => historyOf(one).has(commit) && historyOf(other).has(commit));
}

/** A file that has only moved is one entry. */
function diffOf(old: Commit["files"], now: Commit["files"]) {
  const changed = Object.keys({ ...old, ...now }).filter((path) => old[path] !== now[path]);
  const source = (path: string) => changed.find((gone) => !(path in old) && !(gone in now) && old[gone] === now[path]);
  const moved = changed.map(source);
  return changed
    .filter((path) => !moved.includes(path))
    .map((path) => ({ old_path: source(path) ?? path, new_path: path }));
}

export function changesOf({ project, source_branch }: Issuable) {
  const head = project.branches[source_branch];
  return head ? diffOf(mergeBase(project, project.branches.main, head)?.files ?? {}, head.files) : [];
}

export function projectRoutes({ route, project: below, group }: Routes, state: GitLabState, shapes: Shapes) {
  const projects = (all: Project[], request: any, reply: any) => {
    const visible = all.filter(({ visibility, members }) => visibility !== "private" || members[state.user]);
    const wanted = visible.filter(({ archived }) => request.query.archived !== String(!archived));
    return page(request, reply, wanted).map((one) => ({ ...shapes.project(one), permissions: undefined }));
  };

  route("GET", "/user", () => shapes.user(state.user));
  route("GET", "/personal_access_tokens/self", () => ({ scopes: state.scopes }));
  route("GET", "/namespaces/:id", ({ params }) => ({ full_path: params.id, plan: state.plan }));
  route("GET", "/users", ({ query }) => state.users.filter((name) => same(name, query.username)).map(shapes.user));
  route("GET", "/users/:id/projects", (request, reply) =>
    state.users.includes(request.params.id)
      ? projects(state.below(request.params.id), request, reply)
      : notFound("User"),
  );
  group("GET", "", (full_path) => ({ id: 1, full_path }));
  group("GET", "/projects", (path, request, reply) => {
    const isWanted = (one: Project) =>
      request.query.include_subgroups === "true" || !one.path.includes("/", path.length + 1);
    return projects(state.below(path).filter(isWanted), request, reply);
  });

  below("GET", "", shapes.project);
  below("GET", "/labels", ({ labels }, request, reply) =>
    page(request, reply, labels).map((name, id) => ({ id, name })),
  );
  below("GET", "/milestones", (project, request, reply) =>
    page(request, reply, project.milestones).map((title) => shapes.milestone(project, title)),
  );
  below("GET", "/members/all/:user", ({ members }, { params }) => {
    const username = state.users[params.user - 1];
    return { ...shapes.user(username), state: "active", access_level: members[username] ?? notFound() };
  });

  below("GET", "/repository/files/:path", (project, { params, query }) => {
    const { files } = commitAt(project, query.ref ?? invalid("ref is missing")) ?? notFound("Commit");
    const content = Buffer.from((files[params.path] ?? notFound("File")).replace(/^->/, ""));
    return { file_path: params.path, size: content.length, encoding: "base64", content: content.toString("base64") };
  });

  below("GET", "/repository/tree", (project, request, reply) => {
    const { ref, path: folder, recursive, pagination } = request.query;
    if (pagination === "none" && recursive !== "true")
      invalid('pagination cannot be "none" unless "recursive" is true');
    const { files } = commitAt(project, ref) ?? notFound("Tree");
    const prefix = folder ? `${folder}/` : "";
    const entries = new Map<string, object>();
    for (const [path, content] of Object.entries(files).filter(([path]) => path.startsWith(prefix))) {
      const end = recursive === "true" ? -1 : path.indexOf("/", prefix.length);
      const mode = content.startsWith("->") ? "120000" : "100644";
      if (end < 0) entries.set(path, { id: sha1(content), path, type: "blob", mode });
      else entries.set(path.slice(0, end), { id: sha1(path), path: path.slice(0, end), type: "tree", mode: "040000" });
    }
    if (folder && entries.size === 0) notFound("invalid revision or path");
    return pagination === "none" ? [...entries.values()] : page(request, reply, [...entries.values()]);
  });

  below("GET", "/repository/commits", (project, request, reply) => {
    const [head, base] = (request.query.ref_name ?? "HEAD").split("..").reverse();
    const [wanted, known] = [head, base].map((ref) => historyOf(ref && commitAt(project, ref)));
    const commits = project.commits.filter((commit) => wanted.has(commit) && !known.has(commit)).reverse();
    return page(request, reply, commits).map(({ id, parents }) => ({ id, parent_ids: parents.map((one) => one.id) }));
  });

  below("GET", "/repository/compare", (project, { query }) => {
    const [from, to] = [query.from, query.to].map((ref) => commitAt(project, ref) ?? notFound("Ref"));
    const diffs = diffOf((query.straight === "true" ? from : mergeBase(project, from, to))?.files ?? {}, to.files);
    return { diffs: diffs.slice(0, state.diffLimit), compare_timeout: diffs.length > state.diffLimit };
  });

  below("GET", "/merge_requests/:iid/diffs", (project, request, reply) => {
    // As all versions did until the spring of 2025.
    if (request.query.per_page > 30) refuse(500, "500 Internal Server Error");
    const one = project.merge_requests[request.params.iid - 1] ?? notFound();
    return page(request, reply, changesOf(one).slice(0, state.diffLimit));
  });
}
