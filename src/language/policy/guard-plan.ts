/** Planning under the policy: what may not be read is not read, and each step knows where its values came from. */
import { UserError } from "../errors.ts";
import { canonicalJson, digest, isJsonObject, type Json } from "../json.ts";
import type { Cause, ContextRequest, Plan, PlanInputs, PlannedInstruction, PlannedStep } from "../plan.ts";
import { requestKey } from "../planning/context.ts";
import { eventsOf, forgeOf, type Setting } from "../planning/setting.ts";
import { distinctReads, type Read } from "./reads.ts";
import { whyClosed, whyNotFetch, whyNotRead, whyNotSee } from "./refusals.ts";

type Part = PlannedStep | PlannedInstruction;

/** The private repositories that a cause's events come from. Every step of the run counts as having read them. */
export function readsOfCause(cause: Cause): Read[] {
  const reads = eventsOf(cause)
    .filter(({ attributes }) => attributes.private === true)
    .map((event) => ({
      tracker: forgeOf(event),
      repo: String(event.attributes.repo_full_name ?? ""),
      surelyPrivate: true,
    }));
  return distinctReads(reads);
}

export async function guardPlan(
  setting: Setting,
  inputs: PlanInputs,
  plan: (inputs: PlanInputs) => Promise<Plan>,
): Promise<Plan> {
  const barred = barredPlan(setting);
  if (barred) return barred;

  const { source } = setting.definition;
  const { policy } = setting.vocabulary;
  const answers = new Map<string, Json>();
  const privateInList = new Map<string, Read[]>();
  async function fetchContext(request: ContextRequest): Promise<Json> {
    const refusal = whyNotFetch(source, request, policy);
    if (refusal) throw new UserError(refusal, "forbidden");
    let value = await inputs.fetchContext(request);
    if (request.type === "repos") {
      const repos = reposIn(value).filter((repo) => !whyNotRead(source, repo.full_name, policy));
      const reads = repos
        .filter((repo) => repo.private)
        .map((repo) => ({ tracker: request.tracker, repo: String(repo.full_name), surelyPrivate: true }));
      if (reads.length > 0) privateInList.set(requestKey(request), distinctReads(reads));
      value = repos;
    }
    answers.set(requestKey(request), value);
    return value;
  }
  const wholeLists = new Map<string, Promise<Json[]>>();
  const completeList: PlanInputs["completeList"] = (event, attribute) => {
    const key = canonicalJson([event.publisher, event.id, attribute]);
    const list = wholeLists.get(key) ?? inputs.completeList(event, attribute);
    wholeLists.set(key, list);
    return list;
  };
  const whole = await plan({ context: inputs.context, fetchContext, completeList });

  // What comes out the same when the lists hold only their public repositories has taken nothing from the others.
  async function fetchPublic(request: ContextRequest): Promise<Json> {
    const value = answers.get(requestKey(request));
    if (value === undefined) throw new UserError("it was not read");
    return request.type === "repos" ? reposIn(value).filter((repo) => !repo.private) : value;
  }
  const isClean =
    privateInList.size > 0
      ? sameIn(whole, await plan({ context: inputs.context, fetchContext: fetchPublic, completeList }))
      : () => true;

  function withReads<Kind extends Part>(part: Kind): Kind {
    const { requests = [], ...rest } = part;
    const reads = requests.flatMap((request): Read[] => {
      if (request.type === "http") return [];
      if (request.type === "repos") return isClean(part) ? [] : (privateInList.get(requestKey(request)) ?? []);
      return [{ tracker: request.tracker, repo: request.repo ?? "", surelyPrivate: false }];
    });
    return (reads.length > 0 ? { ...rest, reads: distinctReads(reads) } : rest) as Kind;
  }
  return { ...whole, steps: whole.steps.map(withReads), instructions: whole.instructions.map(withReads) };
}

/** The plan of a run that may not even look at its cause. */
function barredPlan({ definition, cause, vocabulary: { policy } }: Setting): Plan | null {
  const closed = whyClosed(policy);
  const unseen = eventsOf(cause).map((event) => whyNotSee(definition.source, event, policy));
  const reason = closed ?? unseen.find(Boolean);
  if (!reason) return null;
  // After an error `retry` evaluates again. Of a burst, the events that may be seen are still owed that.
  const outcome = closed || unseen.includes(null) ? "rule_eval_error" : "not_matched";
  const parts = [...definition.rules, ...definition.instructions];
  return { outcomes: parts.map(({ id }) => ({ rule: id, outcome, reason })), steps: [], instructions: [] };
}

function reposIn(value: Json): Record<string, Json>[] {
  return Array.isArray(value) ? value.filter(isJsonObject) : [];
}

/** Says of a part of `plan` whether `other` has it too. Steps pass values on, so those of one item count as one. */
function sameIn(plan: Plan, other: Plan): (part: Part) => boolean {
  const [ours, theirs] = [contentsOf(plan), contentsOf(other)];
  return (part) => ours.get(groupOf(part)) === theirs.get(groupOf(part));
}

function groupOf(part: Part): string {
  return "rule" in part ? `${part.rule} ${part.item}` : part.id;
}

function contentsOf({ steps, instructions }: Plan): Map<string, string> {
  const contents = new Map<string, string>();
  for (const part of [...steps, ...instructions]) {
    contents.set(groupOf(part), digest([contents.get(groupOf(part)) ?? "", { ...part, requests: null }]));
  }
  return contents;
}
