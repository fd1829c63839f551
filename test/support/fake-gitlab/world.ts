/** A fake GitLab with a project in a subgroup, as the contract suites want it. */
import type { ForgeWorld } from "../contract/world.ts";
import type { startFakeGitLab } from "./index.ts";
import { LEVELS, type Project } from "./state.ts";

type Fake = Awaited<ReturnType<typeof startFakeGitLab>>;

export function freshProject(gitlab: Fake, fields: Partial<Project> = {}, group = "acme/platform"): Project {
  const members = { ana: LEVELS.developer, ben: LEVELS.reporter, ...fields.members };
  return gitlab.addProject(`${group}/app-${gitlab.nextId()}`, { ...fields, members });
}

export function worldOf(gitlab: Fake): () => ForgeWorld {
  const project = freshProject(gitlab, { milestones: ["v0", "v1"], topics: ["service"] });
  const issue = (number: number) => project.issues[number - 1];
  const texts = (number?: number) =>
    number ? issue(number).notes.map(({ body }) => body) : project.issues.map(({ description }) => description);
  return () => ({
    url: gitlab.url,
    settings: (url, token = gitlab.token) => ({ ISSUE_SINK: "gitlab", GITLAB_URL: url, GITLAB_TOKEN: token }),
    repo: project.path,
    person: "ana",
    count: async (text, number) => texts(number).filter((one) => one?.includes(text)).length,
    freshRepo: async () => freshProject(gitlab).path,
    push: async (commits) =>
      commits.map((one) => gitlab.commit(project, one.changes, one.branch, one.from, one.merges)),
    personOpens: async ({ body, ...rest }) => gitlab.open(project, "issues", { description: body, ...rest }, "ana").iid,
    personComments: async (number, body) => void gitlab.note(issue(number), body, "ana"),
    openPull: async (source_branch, title, description) =>
      gitlab.open(project, "merge_requests", { source_branch, title, description }, gitlab.user).iid,
    deleteIssue: async (number) => void Object.assign(issue(number), { deleted: true }),
    async edit(path, fields) {
      const edited = gitlab.projects.find((one) => one.path === path);
      edited.archived = fields.archived ?? edited.archived;
      if (fields.private !== undefined) edited.visibility = fields.private ? "private" : "public";
      if (fields.has_issues !== undefined) edited.issues_access_level = fields.has_issues ? "enabled" : "disabled";
      if (fields.name) Object.assign(edited, { former_paths: [path], path: path.replace(/[^/]+$/, fields.name) });
    },
  });
}
