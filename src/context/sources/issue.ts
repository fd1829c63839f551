/** One issue or one pull request. */
import * as z from "zod";
import { IS_PULL_REQUEST } from "../../actions/shared/inputs.ts";
import { refuse } from "../../common/errors.ts";
import type { ExpressionChecker } from "../../language/definitions/checker.ts";
import { NUMBER_OF_EVENT } from "../../language/definitions/default-issue.ts";
import { optional } from "../../language/definitions/schema.ts";
import { shorten } from "../../language/expressions/error.ts";
import type { Path } from "../../language/files/yaml.ts";
import { isTemplate } from "../../language/templates/template.ts";
import { defineSource, type IssueItem, type SourceServices } from "../descriptor.ts";
import { COSTLY_ISSUE_FIELDS, COSTLY_PULL_FIELDS, issueValue, pullRequestValue } from "../items.ts";
import { type KeyValues, key, repo, tracker } from "../keys.ts";

const NUMBER = /^#?([1-9]\d{0,9})$/;

const written = z.custom<string | number>(
  (value) => isTemplate(value) || (typeof value !== "object" && NUMBER.test(String(value))),
  "write an issue's number, such as 12, or a {{ }} that gives one",
);

const keys = {
  tracker,
  repo,
  number: key(optional(written), "Default: the event's `issue_number` or `pull_number`", "text"),
};
type Request = KeyValues<typeof keys> & { is_pull_request?: boolean | null };

// Pull requests can be private where the issues are public.
const reads = () => ({ kind: "repository", key: "repo", issuesOnly: false }) as const;

export const issue = defineSource({
  type: "issue",
  description: "One issue or pull request as it is now. One that does not exist is an error.",
  keys: () => ({ ...keys, is_pull_request: key(optional(z.boolean()), IS_PULL_REQUEST.description) }),
  value: issueValue,
  costly: COSTLY_ISSUE_FIELDS,
  check,
  reads,
  fetch: (request, services) => fetchOne(request, services, false),
});

export const pullRequest = defineSource({
  type: "pull_request",
  description: "One pull request as it is now, with its reviews. A number that is no pull request's is an error.",
  keys: () => keys,
  value: pullRequestValue,
  costly: COSTLY_PULL_FIELDS,
  check,
  reads,
  fetch: (request, services) => fetchOne(request, services, true),
});

function check(source: Request, checker: ExpressionChecker, path: Path): void {
  if (source.number !== null) return;
  source.number = NUMBER_OF_EVENT;
  const lacking = checker.causes("issue_number").filter((cause) => checker.causes("pull_number").includes(cause));
  if (lacking.length > 0 && lacking.length === checker.causes().length) {
    checker.yaml.report(path, '"number" is required, because no trigger here brings an issue or a pull request');
  }
}

async function fetchOne(
  { repo, number: given, is_pull_request }: Request,
  { readForge, withCostlyFields }: SourceServices,
  onlyPull: boolean,
): Promise<IssueItem> {
  const text = String(given ?? "");
  const number = Number(NUMBER.exec(text)?.[1] ?? refuse(`"${shorten(text, 80)}" is not an issue's number`));
  const notPull = `${repo}#${number} is an issue, not a pull request`;
  if (onlyPull && is_pull_request === false) refuse(notPull);
  const found = await readForge({ bytes: Infinity }, async (forge, call) => {
    const ref = { repo, number, is_pull_request: onlyPull || (is_pull_request ?? undefined) };
    await forge.requireUnambiguous?.(ref, call);
    return forge.getIssue(ref, call);
  });
  const missing = `${repo} has no issue or pull request #${number}`;
  if (!found) refuse(missing);
  if (onlyPull && !found.is_pull_request) refuse(notPull);
  // GitHub follows a transfer, to a repository that neither the policy nor the guard on private text has checked.
  if (found.repo.toLowerCase() !== repo.toLowerCase()) {
    const { full_name } = await readForge({ bytes: Infinity }, (forge, call) => forge.getRepository(repo, call));
    if (full_name !== found.repo) refuse(`${repo}#${number} has been transferred to another repository`);
  }
  const [item] = await readForge({ bytes: Infinity }, (forge, call) => withCostlyFields([found], forge, call));
  return item ?? refuse(missing);
}
