/** What happens to issues, merge requests and notes, whether a person or the API does it (app/services/). */
import type { Webhooks } from "./hooks.ts";
import { refuse } from "./http.ts";
import { extractCommands } from "./quick-actions.ts";
import type { Shapes } from "./shapes.ts";
import { type GitLabState, type Issuable, LEVELS, type Project } from "./state.ts";

/** The notes that GitLab writes (app/services/system_notes/merge_requests_service.rb). */
const VERDICTS = {
  approved: "approved this merge request",
  requested_changes: "requested changes",
  reviewed: "left review comments",
};

export type Issuables = ReturnType<typeof issuablesOf>;

export function issuablesOf(state: GitLabState, shapes: Shapes, { announce }: Webhooks) {
  const namesIn = (given: string | string[]) =>
    (typeof given === "string" ? given.split(",") : given).map((name) => name.trim()).filter(Boolean);

  /** Titles are compared exactly. A label that is missing is made, and one that cannot be made is passed over. */
  function labelsOf({ labels }: Project, given: string | string[]): string[] {
    const valid = namesIn(given).filter((name) => name.length <= 255 && !name.includes(","));
    labels.push(...valid.filter((name) => !labels.includes(name)));
    return valid;
  }

  /** Whoever cannot read the project is passed over. If that leaves nobody, nothing changes: only a 0 clears. */
  function usersOf({ visibility, members }: Project, ids: number[] = []): string[] | undefined {
    const asked = ids.slice(0, state.premium ? 200 : 1).flatMap((id) => state.users[id - 1] ?? []);
    const users = asked.filter((name) => visibility !== "private" || members[name]);
    return users.length > 0 || String(ids) === "0" ? users : undefined;
  }

  const mayManage = ({ project, type }: Issuable, by: string) =>
    project.members[by] >= (type === "issues" ? LEVELS.reporter : LEVELS.developer);

  /** Somebody who has approved is not awaited again. */
  const newReviewer = ({ approvers }: Issuable, username: string) => ({
    username,
    state: approvers.includes(username) ? "approved" : "unreviewed",
    created_at: state.now(),
  });

  function withoutCommands(one: Issuable, given: string): string {
    const { text, commands } = extractCommands(given);
    state.quickActions.push(...commands);
    if (commands.some(([name]) => name === "close" || name === "move")) one.state = "closed";
    return text;
  }

  function apply(one: Issuable, params: any, by: string) {
    const { project } = one;
    if (params.title?.length > 255) refuse(400, { title: ["is too long (maximum is 255 characters)"] });
    if (Buffer.byteLength(params.description ?? "") > 2 ** 20) refuse(400, { description: ["is too long"] });
    if (params.title !== undefined) one.title = params.title.trim();
    if (params.description !== undefined) one.description = withoutCommands(one, params.description);
    if (params.state_event) one.state = params.state_event === "close" ? "closed" : "opened";
    if (params.confidential !== undefined) one.confidential = params.confidential;
    one.updated_at = params.updated_at ?? state.now();
    // For an author without the role, the other fields are dropped in silence.
    if (!mayManage(one, by)) return;
    if (params.labels !== undefined) one.labels = labelsOf(project, params.labels);
    one.labels = [...new Set([...one.labels, ...labelsOf(project, params.add_labels ?? [])])];
    one.labels = one.labels.filter((name) => !namesIn(params.remove_labels ?? []).includes(name));
    one.assignees = usersOf(project, params.assignee_ids) ?? one.assignees;
    if (params.milestone_id !== undefined) one.milestone = project.milestones[params.milestone_id - 500] ?? null;
    if (params.due_date !== undefined && one.type === "issues") one.due_date = params.due_date || null;
    const kept = (name: string) => one.reviewers.find(({ username }) => username === name) ?? newReviewer(one, name);
    one.reviewers = usersOf(project, params.reviewer_ids)?.map(kept) ?? one.reviewers;
  }

  function tell(one: Issuable, ...hook: [by: string, action: string, before?: any, more?: object]) {
    const trigger = one.type === "issues" ? `${one.confidential ? "confidential_" : ""}issue` : "merge_request";
    announce(one.project, trigger, shapes.issuableHook(one, ...hook));
  }

  function note(one: Issuable, text: string, author: string, { internal = false, system = false } = {}) {
    const body = withoutCommands(one, text);
    if (body === "") return null;
    const made = { id: state.nextId(), body, author, internal, system, created_at: state.now() };
    one.notes.push(made);
    one.updated_at = made.created_at;
    const payload = shapes.noteHook(one, made);
    if (!system) announce(one.project, payload.event_type, payload);
    return made;
  }

  return {
    note,
    mayManage,

    open(project: Project, type: Issuable["type"], params: any, author: string): Issuable {
      const one: Issuable = {
        ...{ id: state.nextId(), iid: project[type].length + 1, type, project, author, state: "opened" },
        ...{ title: "", description: null, milestone: null, due_date: null, confidential: false, deleted: false },
        ...{ labels: [], assignees: [], notes: [], reviewers: [], approvers: [] },
        ...{ source_branch: params.source_branch ?? "topic", created_at: state.now(), updated_at: "" },
      };
      const before = shapes.tracked(one);
      apply(one, params, author);
      project[type].push(one);
      tell(one, author, "open", before);
      return one;
    },

    /** A change of state has a webhook of its own. All other changes share one. */
    update(one: Issuable, { state_event, ...params }: any, by: string) {
      if (state_event && one.state === (state_event === "close" ? "opened" : "closed")) {
        apply(one, { state_event }, by);
        tell(one, by, state_event);
      }
      const before = shapes.tracked(one);
      apply(one, params, by);
      if (Object.keys(params).length > 0) tell(one, by, "update", before);
    },

    pushTo(one: Issuable, changes: Record<string, string | null>, by: string) {
      const oldrev = one.project.branches[one.source_branch].id;
      state.commit(one.project, changes, one.source_branch);
      tell(one, by, "update", undefined, { oldrev });
    },

    /** Whoever reviews without having been asked becomes a reviewer, where there is room for one. */
    review(one: Issuable, by: string, verdict: keyof typeof VERDICTS) {
      const before = shapes.tracked(one);
      const isNew = by !== one.author && !one.reviewers.some(({ username }) => username === by);
      if (isNew && (state.premium || one.reviewers.length === 0)) one.reviewers.push(newReviewer(one, by));
      const reviewer = one.reviewers.find(({ username }) => username === by);
      note(one, VERDICTS[verdict], by, { system: true });
      if (verdict === "approved") one.approvers.push(by);
      if (verdict === "requested_changes") one.approvers = one.approvers.filter((name) => name !== by);
      if (reviewer && (reviewer.state !== "approved" || verdict === "requested_changes")) {
        reviewer.state = verdict;
        tell(one, by, "update", before);
      }
      if (verdict === "approved") tell(one, by, "approved");
    },

    merge(one: Issuable, by: string) {
      Object.assign(one, { state: "merged", updated_at: state.now() });
      tell(one, by, "merge");
    },
  };
}
