import type { TaskSpec } from "../language/task.ts";
import { decideUpsert, isCounted, type UpsertOutcome } from "../trackers/keyed/decide.ts";
import { onRefusal } from "../trackers/refusals.ts";
import type { Issue } from "../trackers/sink.ts";
import { defineTrackerAction } from "./action.ts";
import { choice, FIELD_INPUTS, KEY_INPUTS, text } from "./shared/inputs.ts";
import { echoesOfOpening, restoring } from "./shared/issues.ts";
import type { HeldKey, Performed, TrackerStep } from "./step.ts";

export const issueUpsert = defineTrackerAction<TaskSpec>({
  name: "issue.upsert",
  description: "Opens an issue for a key, or repeats the one that is open.",
  input: {
    ...FIELD_INPUTS,
    ...KEY_INPUTS,
    on_repeat: choice(
      "What a repeat does to the open issue. `update`, the default, keeps a count and notifies nobody. `refresh` keeps the title and body current, `comment` adds a comment, `replace` opens a new issue and closes the old, and `ignore` does nothing.",
      ["update", "comment", "ignore", "replace", "refresh"],
    ),
    carry_over: {
      type: "boolean",
      description: "With `replace`, copies the unticked boxes to the new issue, with their headings and notes.",
    },
    on_closed: choice(
      "When the key's issue is closed: open a `new` one, which is the default, `reopen` it, or `ignore` the task.",
      ["new", "reopen", "ignore"],
    ),
    reopen_within: text("An issue that `resolve` closed this recently is reopened. By default, `24h`."),
  },
  required: ["title", "key"],
  repositories: ["repo"],
  counts: "alone",
  undo: "Closes an issue that it made or reopened. A repeat, and the closing of a replaced issue, stay.",
  opensIssue: true,
  key: "opens",
  previews: {
    created: "Opens a new issue in {repo}.",
    replaced: "Replaces {issue}: opens a new issue, and closes that one as not planned.",
    repeated:
      "Opens no issue, since {issue} is already open for this key. It counts a repeat there, and the task's title and body are not written.",
    commented: "Opens no issue, since {issue} is already open for this key. It adds a comment there.",
    refreshed: "Opens no issue, since {issue} is already open for this key. It updates that issue's text.",
    unchanged: "Writes nothing, since {issue} is already open for this key and has this text.",
    reopened: "Opens no new issue. It reopens {issue}, which was this key's issue.",
    ignored: "Writes nothing, since {issue} is this key's issue and the task says to leave it alone.",
    stale: "Writes nothing, since something newer has happened to this key.",
  },
  echoes: (input) => [
    ...echoesOfOpening(input),
    "issue.reopened",
    "issue.edited",
    input.on_repeat === "comment" && "issue.commented",
    (input.on_repeat === "replace" || "while" in input) && "issue.closed",
  ],
  async perform(step) {
    const { input: task, writer } = step;
    const held = await step.takeKey();
    const { key, issue } = held;
    const { outcome, count = key.count } = await step.decide<{ outcome: UpsertOutcome; count?: number }>(
      async () => ({ outcome: await choose(step, held), count: key.count }),
      (chosen) => !isCounted(chosen.outcome),
    );
    // An earlier attempt may have raised the count that the issue shows.
    key.count = count;
    if (outcome === "stale" || outcome === "ignored" || outcome === "unchanged") return held.result(outcome);
    // The issue may also have been deleted since the decision.
    if (outcome === "created" || outcome === "replaced" || !issue) return open(step, held, outcome === "replaced");
    if (outcome === "reopened") return reopen(step, held, issue);
    if (task.on_repeat === "refresh") return refresh(step, held, issue, outcome);

    if (outcome === "commented") await writer.comment(issue, task.body || task.title);
    else await writer.update(issue, { body: held.repeatedBody(issue.body) });
    return held.result(outcome);
  },
});

async function choose(step: TrackerStep<TaskSpec>, held: HeldKey): Promise<UpsertOutcome> {
  const { key, cause, issue, observed, madeBefore } = held;
  const chosen = decideUpsert(step.input, key, cause, observed);
  let outcome = madeBefore && chosen !== "stale" && chosen !== "replaced" ? "created" : chosen;
  if (issue && outcome === "refreshed") {
    const { isNew, isShown } = await held.revise(step.input, issue);
    if (!isNew) return "unchanged";
    if (!isShown) outcome = "commented";
  }
  if (issue && outcome !== "created" && outcome !== "ignored") await step.checkTransfer(issue);
  return outcome;
}

async function open(step: TrackerStep<TaskSpec>, held: HeldKey, replacing: boolean): Promise<Performed> {
  const previous = step.input.on_repeat === "replace" ? held.issue : null;
  const replaced = replacing ? previous : null;
  const made = await held.createIssue(step.input, previous, Boolean(replaced && step.input.carry_over));
  if (replaced) {
    // The new issue exists by now, so the step has to succeed even if the old one cannot be closed.
    const warn = ({ message }: Error): number =>
      step.writer.warnings.push(`The previous issue, #${replaced.number}, stays open: ${message}`);
    await step.changeIssue(replaced, { state: "closed", reason: "not_planned" }).catch(onRefusal(warn));
  }
  return held.result(replaced ? "replaced" : "created", { made });
}

async function refresh(
  step: TrackerStep<TaskSpec>,
  held: HeldKey,
  issue: Issue,
  outcome: UpsertOutcome,
): Promise<Performed> {
  const { title, body, texts } = await held.revise(step.input, issue);
  if (outcome === "commented") await step.writer.comment(issue, news("This has changed", step.input));
  const patch = {
    ...(title !== issue.title && { title }),
    ...(body !== issue.body && { body: held.refreshedBody(body) }),
  };
  if (Object.keys(patch).length > 0) await step.changeIssue(issue, patch);
  return held.result(outcome, { texts });
}

async function reopen(step: TrackerStep<TaskSpec>, held: HeldKey, issue: Issue): Promise<Performed> {
  const { input: task, writer } = step;
  const { title, body, texts, isNew } = await held.revise(task, issue);
  if (isNew && issue.state === "closed") {
    // A tracker that takes no comment here can still reopen the issue.
    await writer
      .comment(issue, news("This is back", task))
      .catch(onRefusal(({ message }) => writer.warnings.push(`The comment with the new text was refused: ${message}`)));
  }
  const after = await step.changeIssue(issue, {
    ...(title !== issue.title && { title }),
    body: task.on_repeat === "refresh" ? held.refreshedBody(body) : held.repeatedBody(body),
    state: "open",
  });
  const rewritten = title !== issue.title || body !== issue.body;
  const textOf = ({ title, body }: Issue): object => (rewritten ? { title, body } : {});
  const undo = restoring(issue, { state: "closed", ...textOf(issue) }, { state: "open", ...textOf(after) });
  return { ...held.result("reopened", { texts }), undo };
}

function news(lead: string, { title, body }: TaskSpec): string {
  return `${lead}: ${title}\n\n${body}`.trimEnd();
}
