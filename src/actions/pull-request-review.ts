/** `pull_request.request_review` and its undo. */
import type { JsonObject } from "../common/json.ts";
import { distinctNames } from "../common/names.ts";
import { StepFailure } from "../engine/step-errors.ts";
import { isRefusal } from "../trackers/refusals.ts";
import type { IssueRef, Reviewer, ReviewStatus } from "../trackers/sink.ts";
import { missingFrom, sameName, sameReviewer } from "../trackers/warnings.ts";
import { defineTrackerAction } from "./action.ts";
import { NUMBER_INPUTS, names } from "./shared/inputs.ts";
import { issueResult } from "./shared/issues.ts";
import type { TrackerStep } from "./step.ts";

/** Each is a request to the forge and a notification, and the step counts once against the caps. */
const MAX_REVIEWERS = 50;

type Input = IssueRef & { reviewers?: string[]; teams?: string[]; again?: boolean };

export const requestReview = defineTrackerAction<Input>({
  name: "pull_request.request_review",
  description:
    "Asks people and teams to review an open pull request. It passes over its author, and whoever is asked already or has reviewed. A name that the forge refuses gives a warning, and the step fails when it refuses them all.",
  input: {
    number: NUMBER_INPUTS.number,
    reviewers: { ...names("User names."), maxItems: MAX_REVIEWERS },
    teams: { ...names("Teams of the repository's organisation. On GitHub, their slugs."), maxItems: MAX_REVIEWERS },
    again: { type: "boolean", description: "Also asks those who have reviewed already." },
  },
  required: ["number"],
  output: {
    repo: { type: "string" },
    number: { type: "integer" },
    url: { type: "string" },
    reviewers: names("Those whom this step has asked."),
    teams: names("The teams that this step has asked."),
  },
  repositories: ["repo"],
  onlyPullRequests: true,
  counts: "with its task",
  undo: "Withdraws the requests that it added, as far as they are still open.",
  grantedByDefault: true,
  writesText: () => false,
  echoes: () => ["pull_request.review_requested"],
  check({ reviewers, teams }, path, { yaml }) {
    if (reviewers === undefined && teams === undefined) yaml.report(path, 'add "reviewers" or "teams"');
  },
  async perform(step) {
    const { pull, requested, reviewed } = await statusOf(step);
    const wanted = wantedBy(step.input, pull.repo).filter(({ name, team }) => team || !sameName(name, pull.author));
    const isSettled = (one: Reviewer): boolean =>
      requested.some((other) => sameReviewer(one, other)) ||
      (!one.team && !step.input.again && missingFrom(reviewed, [one.name]).length === 0);
    const isOpen = pull.state !== "closed";
    // A later attempt finds its own requests among the others, so it needs to remember which they are.
    const { adding } = await step.decide(
      async () => ({ adding: isOpen ? wanted.filter((one) => !isSettled(one)) : [] }),
      (chosen) => chosen.adding.length === 0,
    );

    const asked: Reviewer[] = [];
    const refusals: string[] = [];
    for (const one of adding) {
      try {
        if (isOpen && !isSettled(one)) await step.writer.changeReviewer(pull, "request", one);
        if (isOpen || isSettled(one)) asked.push(one);
      } catch (error) {
        if (!isRefusal(error)) throw error;
        refusals.push(`${one.team ? "The team " : ""}"${one.name}" was not asked for a review: ${error.message}`);
      }
    }
    if (refusals.length > 0 && refusals.length === wanted.length) throw new StepFailure(refusals.join(" "));
    step.writer.warnings.push(...refusals);

    const outcome = asked.length > 0 ? "review_requested" : isOpen ? "nobody_to_ask" : "already_closed";
    const result = issueResult(outcome, pull);
    const namesOf = (team: boolean): string[] => asked.filter((one) => one.team === team).map(({ name }) => name);
    const input: JsonObject = { repo: pull.repo, number: pull.number, reviewers: namesOf(false), teams: namesOf(true) };
    return {
      ...result,
      output: { ...result.output, ...input },
      ...(asked.length > 0 && { undo: { action: withdrawReview.name, input } }),
    };
  },
});

export const withdrawReview = defineTrackerAction<Input>({
  name: "pull_request.withdraw_review_request",
  description: "Withdraws the requests for a review that a step added.",
  repositories: ["repo"],
  onlyPullRequests: true,
  counts: "never",
  internal: true,
  async perform(step) {
    const { pull, requested } = await statusOf(step);
    for (const one of wantedBy(step.input, pull.repo)) {
      if (!requested.some((other) => sameReviewer(one, other))) continue;
      await step.writer.changeReviewer(pull, "withdraw", one);
    }
    return issueResult("review_request_withdrawn", pull);
  },
});

async function statusOf(step: TrackerStep<IssueRef>): Promise<ReviewStatus> {
  const { repo, number } = step.input;
  const status = await step.writer.call(async ({ name, reviews }, call) => {
    if (!reviews) throw new StepFailure(`The tracker ${name} has no pull requests. Name a forge as "tracker".`);
    return reviews.read({ repo, number }, call);
  });
  if (status) return status;
  const isIssue = await step.writer.getIssue({ repo, number });
  throw new StepFailure(
    isIssue ? `${repo}#${number} is an issue, not a pull request.` : `There is no pull request ${repo}#${number}.`,
  );
}

/** People also write these as they would mention them: `@ana`, `@acme/dba`. */
function wantedBy({ reviewers = [], teams = [] }: Input, repo: string): Reviewer[] {
  const owner = `${repo.slice(0, repo.lastIndexOf("/"))}/`.toLowerCase();
  const bare = (written: string): string => {
    const name = written.trim().replace(/^@/, "");
    return name.toLowerCase().startsWith(owner) ? name.slice(owner.length) : name;
  };
  return [
    ...distinctNames(reviewers.map(bare)).map((name) => ({ name, team: false })),
    ...distinctNames(teams.map(bare)).map((name) => ({ name, team: true })),
  ];
}
