/** From what a model asked for to steps. They are built key by key, so nothing gets in that `allow` does not name. */

import { issueComment } from "../../actions/issue-comment.ts";
import { issueCreate } from "../../actions/issue-create.ts";
import { issueUpdate } from "../../actions/issue-update.ts";
import { digest, type JsonObject } from "../../common/json.ts";
import { isRepository } from "../../trackers/registry.ts";
import type { Instruction } from "../definition.ts";
import { shorten } from "../expressions/error.ts";
import type { Cause, PlannedStep } from "../plan.ts";
import { eventsOf, originOf, repositoryOf } from "../planning/evaluation.ts";
import { mayNumberApart } from "../planning/number-origin.ts";
import { isAmong } from "../policy/globs.ts";
import { modelBody, modelTitle } from "./model-text.ts";
import type { ProposedTask } from "./reply.ts";

export interface Proposal {
  /** Each task is a group of its own. */
  steps: PlannedStep[];
  /** What the model asked for and does not get. */
  refused: string[];
}

const MAX_REFUSALS = 50;
const KEYS = ["title", "body", "repo", "labels", "assignees"];

type Refuse = (what: string) => void;
type Write = { step: string; action: string; input: JsonObject };

/** Globs of the repositories that its tasks may go to. */
export function allowedRepos({ allow }: Instruction, cause: Cause): string[] {
  return allow.repos ?? [repositoryOf(undefined, cause)];
}

export function applyAllow(instruction: Instruction, cause: Cause, tasks: ProposedTask[]): Proposal {
  const isTriage = instruction.target === "event";
  const most = isTriage ? 1 : instruction.allow.max_tasks;
  const accepted = new Map<string, Write[]>();
  const refusals = new Set<string>();
  let excess = tasks.length;
  for (const [index, task] of tasks.entries()) {
    if (accepted.size === most) break;
    excess--;
    const refuse: Refuse = (what) => refusals.add(`Task ${index + 1}: ${what}.`);
    for (const key of Object.keys(task)) if (!KEYS.includes(key)) refuse(`a model cannot set ${quoted(key)}`);
    const writes = (isTriage ? triage : newIssue)(instruction, cause, task, refuse);
    if (accepted.has(digest(writes))) refuse("it repeats an earlier one");
    else if (writes.length > 0) accepted.set(digest(writes), writes);
  }

  const refused = [...refusals].slice(0, MAX_REFUSALS);
  if (refusals.size > MAX_REFUSALS) refused.push(`${refusals.size - MAX_REFUSALS} more things were refused.`);
  const limit = isTriage ? "an issue is triaged once" : `allow.max_tasks is ${most}`;
  if (excess > 0) refused.push(`The last ${excess} of ${tasks.length} tasks: ${limit}.`);
  const steps = [...accepted].flatMap(([item, writes]) => writes.map((one) => stepOf(instruction, cause, item, one)));
  return { steps, refused };
}

/** The step's `rule` is the instruction's id, so the policy counts what the prompt read as read by the step too. */
export function stepOf({ id }: Instruction, cause: Cause, item: string, write: Write): PlannedStep {
  const plain = { phase: "main", rollback: "none", version: null, affinity: null, deferred: null } as const;
  return { ...plain, ...write, rule: id, item, origin: originOf(cause) };
}

function newIssue(instruction: Instruction, cause: Cause, task: ProposedTask, refuse: Refuse): Write[] {
  const globs = allowedRepos(instruction, cause);
  const home = eventsOf(cause).at(-1)?.attributes.repo_full_name;
  const isAllowed = (repo: unknown): repo is string =>
    typeof repo === "string" && isRepository(repo) && isAmong(repo, globs);
  const named = task.repo?.trim();
  const repo = (named ? [named] : [home, globs.length === 1 && globs[0]]).find(isAllowed);
  const title = modelTitle(task.title ?? "");
  if (!repo) refuse(named ? `the repository ${quoted(named)} is not in allow.repos` : "it names no repository");
  else if (!title) refuse("its title has no visible text");
  if (!repo || !title) return [];
  const input = { repo, title, body: modelBody(task.body ?? "", instruction.id), ...names(instruction, task, refuse) };
  return [{ step: "task", action: issueCreate.name, input }];
}

/** Labels and assignees are only ever added, and only to the issue of the event. */
function triage(instruction: Instruction, cause: Cause, task: ProposedTask, refuse: Refuse): Write[] {
  const repo = repositoryOf(undefined, cause);
  const { issue_number: number = 0, is_pull_request = false } = eventsOf(cause).at(-1)?.attributes ?? {};
  const named = task.repo?.trim() || repo;
  if (named.toLowerCase() !== repo.toLowerCase() || !isAmong(repo, allowedRepos(instruction, cause))) {
    refuse(`the repository ${quoted(named)} is not both the event's and in allow.repos`);
    return [];
  }
  // The same number in another tracker is another issue.
  const tracker = originOf(cause);
  const issue = {
    repo,
    number,
    ...(tracker && { tracker }),
    ...(mayNumberApart(cause, tracker) && { is_pull_request }),
  };
  const { labels, assignees } = names(instruction, task, refuse);
  const added = {
    ...(labels.length > 0 && { add_labels: labels }),
    ...(assignees.length > 0 && { add_assignees: assignees }),
  };
  const body = task.body?.trim() && modelBody(task.body, instruction.id);
  const writes: Write[] = body ? [{ step: "comment", action: issueComment.name, input: { ...issue, body } }] : [];
  if (Object.keys(added).length === 0) return writes;
  return [...writes, { step: "triage", action: issueUpdate.name, input: { ...issue, ...added } }];
}

/** The allowed ones among the task's labels and assignees, spelled as the author spelled them. */
function names({ allow }: Instruction, task: ProposedTask, refuse: Refuse): Record<"labels" | "assignees", string[]> {
  const pick = (kind: "labels" | "assignees"): string[] => {
    const found = (task[kind] ?? []).flatMap((asked) => {
      const name = allow[kind].find((one) => one.toLowerCase() === asked.trim().toLowerCase());
      if (!name) refuse(`${quoted(asked)} is not in allow.${kind}`);
      return name ?? [];
    });
    return [...new Set(found)];
  };
  return { labels: pick("labels"), assignees: pick("assignees") };
}

function quoted(text: string): string {
  return JSON.stringify(shorten(text, 80));
}
