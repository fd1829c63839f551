/** The built-in issue actions that need no key, and the two that only ever undo: `uncomment` and `restore`. */
import type { JsonObject } from "../../language/json.ts";
import type { TaskSpec } from "../../language/task.ts";
import { FIELDS } from "../../routing/chains/sightings.ts";
import { takeWriteTurn } from "../../trackers/ledger/pace.ts";
import { distinctNames, foundIn, missingFrom, sameValue } from "../../trackers/losses.ts";
import type { Call, Issue, IssueDraft, IssuePatch, IssueRef, IssueSink, LinkKind } from "../../trackers/sink.ts";
import { type ActionHandler, type Performed, StepFailure } from "./handler.ts";
import { changeIssue } from "./task-changes.ts";
import { about, countStep, type TrackerStep, trackerHandler } from "./tracker-step.ts";
import { judgeTransfer } from "./transfers.ts";

type Fields = Pick<IssuePatch, (typeof FIELDS)[number]>;

type UpdateInput = IssueRef & Fields & { add_labels?: string[]; remove_labels?: string[]; add_assignees?: string[] };
/** With `created_at`, only that very issue is closed, and not one that has taken its number in a new repository. */
type CloseInput = IssueRef & { comment?: string; reason?: IssuePatch["reason"]; created_at?: string };
type LinkInput = IssueRef & { other: number; other_repo?: string; kind?: LinkKind };
type RestoreInput = IssueRef & { before: Fields; after: Fields };

export function draftOf({ title, body, labels, assignees, milestone, due }: TaskSpec): IssueDraft {
  return { title, body, labels, assignees, milestone, due };
}

async function existingIssue(step: TrackerStep<IssueRef>): Promise<Issue> {
  const { repo, number } = step.input;
  const issue = await step.writer.getIssue({ repo, number });
  if (!issue) throw new StepFailure(`There is no issue ${repo}#${number}.`);
  await judgeTransfer(step, issue);
  return issue;
}

/** The step that puts these fields back. */
export function restoring({ repo, number }: IssueRef, before: Fields, after: Fields): Performed["undo"] {
  return { action: "issue.restore", input: { repo, number, before, after } as JsonObject };
}

function fieldsOf(issue: Issue | Fields, names: (keyof Fields)[]): Fields {
  return Object.fromEntries(names.map((name) => [name, issue[name]]));
}

function givenFields(fields: Fields): (keyof Fields)[] {
  return FIELDS.filter((name) => fields[name] !== undefined);
}

async function create(step: TrackerStep<TaskSpec>): Promise<Performed> {
  await countStep(step);
  return about("created", await step.writer.createIssue(step.input.repo, draftOf(step.input)));
}

async function update(step: TrackerStep<UpdateInput>): Promise<Performed> {
  const { add_labels, remove_labels, add_assignees, ...input } = step.input;
  const issue = await existingIssue(step);
  const patch = fieldsOf(input, givenFields(input));
  if (add_labels || remove_labels) {
    const labels = distinctNames([...(input.labels ?? issue.labels), ...(add_labels ?? [])]);
    patch.labels = missingFrom(remove_labels ?? [], labels);
  }
  if (add_assignees) patch.assignees = distinctNames([...(input.assignees ?? issue.assignees), ...add_assignees]);
  const names = givenFields(patch);
  const before = await step.attempt.decide(async () => {
    if (names.some((name) => !sameValue(issue[name], patch[name]))) await countStep(step);
    return fieldsOf(issue, names);
  });
  const relabel = patch.labels && !input.labels ? { relabel: true as const } : {};
  const after = fieldsOf(await changeIssue(step, issue, { ...patch, ...relabel }), names);
  // What somebody else has added meanwhile is not ours to take back.
  after.labels &&= foundIn(
    [before.labels, input.labels, add_labels].flatMap((given) => given ?? []),
    after.labels,
  );
  return { ...about("updated", issue), undo: restoring(issue, before, after) };
}

async function close(step: TrackerStep<CloseInput>): Promise<Performed> {
  const { comment, reason = "completed", created_at } = step.input;
  const issue = await existingIssue(step);
  if (created_at && created_at !== issue.created_at)
    throw new StepFailure(`${issue.url} is not the issue that we made.`);
  const { wasOpen } = await step.attempt.decide(async () => {
    if (issue.state !== "closed") await countStep(step);
    return { wasOpen: issue.state !== "closed" };
  });
  if (!wasOpen) return about("already_closed", issue);
  if (comment) await step.writer.comment(issue, comment);
  await changeIssue(step, issue, { state: "closed", reason });
  return { ...about("closed", issue), undo: restoring(issue, { state: "open" }, { state: "closed" }) };
}

async function comment(step: TrackerStep<IssueRef & { body: string }>): Promise<Performed> {
  const { repo, number, body } = step.input;
  // GitHub passes a comment on to wherever the issue was transferred.
  if (step.attempt.step.tracker === "github") await existingIssue(step);
  await countStep(step);
  const { id, url } = await step.writer.comment({ repo, number }, body);
  return {
    ...about("commented", { repo, number, url }),
    undo: { action: "issue.uncomment", input: { repo, number, id } },
  };
}

/** Makes a write that does no harm when it is repeated, and that causes no event. */
function write(step: TrackerStep<IssueRef>, request: (sink: IssueSink, call: Call) => Promise<void>): Promise<void> {
  return step.writer.call(async (sink, call) => {
    await takeWriteTurn(step.services.db, sink, step.input.repo, "change");
    await request(sink, call);
  });
}

async function uncomment(step: TrackerStep<IssueRef & { id: number }>): Promise<Performed> {
  const { id, ...ref } = step.input;
  await write(step, (sink, call) => sink.deleteComment(ref, id, call));
  return { outcome: "comment_deleted", output: {} };
}

async function setLink(verb: "link" | "unlink", step: TrackerStep<LinkInput>): Promise<Performed> {
  const { repo, number, other, other_repo = repo, kind = "dependency" } = step.input;
  const issue = await existingIssue(step);
  const link = [{ repo, number }, { repo: other_repo, number: other }, kind] as const;
  const { was } = await step.attempt.decide(async () => {
    const linked = await step.writer.call(async (sink, call) => sink.isLinked?.(...link, call));
    if (linked !== (verb === "link")) await countStep(step);
    return { was: linked };
  });
  await write(step, (sink, call) => sink[verb](...link, call));
  // With nothing changed, an undo would remove somebody else's link, or make one that never was.
  if (was === (verb === "link")) return about(`already_${verb}ed`, issue);
  const action = verb === "link" ? "issue.unlink" : "issue.link";
  return { ...about(`${verb}ed`, issue), undo: { action, input: { repo, number, other, other_repo, kind } } };
}

/** The same change of labels, from and to what the issue has now. Other people's labels come and go unhindered. */
function rebased(present: string[], { before, after }: RestoreInput): Pick<RestoreInput, "before" | "after"> {
  if (!before.labels || !after.labels) return { before, after };
  const [added, removed] = [missingFrom(before.labels, after.labels), missingFrom(after.labels, before.labels)];
  const others = missingFrom([...added, ...removed], present);
  return { before: { ...before, labels: [...others, ...removed] }, after: { ...after, labels: [...others, ...added] } };
}

/** Puts back the fields that still are as we left them. */
async function restore(step: TrackerStep<RestoreInput>): Promise<Performed> {
  const issue = await existingIssue(step);
  const { before, after } = rebased(issue.labels, step.input);
  const differing = givenFields(before).filter((name) => !sameValue(issue[name], before[name]));
  // Labels are put back one by one, so an earlier attempt may have ended half-way.
  const { labelsAreOurs } = await step.attempt.decide(async () => ({
    labelsAreOurs: sameValue(issue.labels, after.labels),
  }));
  const untouched = differing.filter((name) =>
    name === "labels" ? labelsAreOurs : sameValue(issue[name], after[name]),
  );
  for (const name of differing.filter((one) => !untouched.includes(one))) {
    step.writer.losses.push(`Somebody has changed the ${name} since, so that was left as it is.`);
  }
  const relabel = untouched.includes("labels") ? { relabel: true as const } : {};
  if (untouched.length > 0) await changeIssue(step, issue, { ...fieldsOf(before, untouched), ...relabel });
  return about("restored", issue);
}

export const ISSUE_HANDLERS: Record<string, ActionHandler> = {
  "issue.create": trackerHandler(create),
  "issue.update": trackerHandler(update),
  "issue.close": trackerHandler(close),
  "issue.comment": trackerHandler(comment),
  "issue.link": trackerHandler<LinkInput>((step) => setLink("link", step)),
  "issue.unlink": trackerHandler<LinkInput>((step) => setLink("unlink", step)),
  "issue.uncomment": trackerHandler(uncomment),
  "issue.restore": trackerHandler(restore),
};
