/** Planning under the policy: what may not be read is not read, and each step knows where its values came from. */

import { refuse, UserError } from "../../common/errors.ts";
import { groupBy } from "../../common/group-by.ts";
import { canonicalJson, digest, isJsonObject, type Json } from "../../common/json.ts";
import { connectionOf, connectionTitle } from "../../context/http/request.ts";
import { accessOf } from "../../context/lookup.ts";
import { kindOf } from "../../event-sources/registry.ts";
import { defaultForge } from "../../trackers/registry.ts";
import type { Vocabulary } from "../catalogue.ts";
import { causeOfEvents, type EventEnvelope } from "../event.ts";
import { forgeEvent, forgeOf } from "../events/forge.ts";
import type { Cause, ContextRequest, Plan, PlanInputs, PlannedInstruction, PlannedStep, PlannedWait } from "../plan.ts";
import { EMPTY_PLAN } from "../plan.ts";
import { requestKey } from "../planning/context.ts";
import { type Evaluation, eventsOf, partsOf } from "../planning/evaluation.ts";
import { ownItemReader, type PrivateItem } from "./own-items.ts";
import { distinctReads, privateRead, type Read } from "./reads.ts";
import { whyClosed, whyNotFetch, whyNotRead, whyNotSee } from "./refusals.ts";

type Part = PlannedStep | PlannedInstruction | PlannedWait;
type Answer = { publicValue: Json; privateItems: PrivateItem[]; reads: Read[] };

/** The private repositories, tables and connections that a cause's events come from. Each step counts as having read them. */
export function readsOfCause(cause: Cause, { eventTypes }: Vocabulary): Read[] {
  const reads = eventsOf(cause)
    .filter(({ attributes }) => attributes.private === true)
    .map((event) =>
      // What a forge hides within a public repository may not go into that repository either.
      event.attributes.repo_is_public === true
        ? privateRead(`the event ${event.type}`)
        : { tracker: forgeOf(event), repo: String(event.attributes.repo_full_name ?? ""), surelyPrivate: true },
    );
  const mappings = eventsOf(cause).flatMap(({ type }) => eventTypes.get(type)?.mappings ?? []);
  const origins = mappings.flatMap((mapping) => kindOf(mapping).privateOrigin?.(mapping) ?? []);
  return distinctReads([...reads, ...origins.map(privateRead)]);
}

/** Whether the event is known to be public, without asking its forge. */
export function isSurelyPublic(event: EventEnvelope, vocabulary: Vocabulary): boolean {
  return (
    event.attributes.private === false &&
    !forgeEvent(event)?.forge.hasConfidentialParts &&
    readsOfCause(causeOfEvents([event]), vocabulary).length === 0
  );
}

export async function guardPlan(
  evaluation: Evaluation,
  inputs: PlanInputs,
  plan: (inputs: PlanInputs) => Promise<Plan>,
): Promise<Plan> {
  const barred = barredPlan(evaluation);
  if (barred) return barred;

  const { source } = evaluation.definition;
  const { policy, trackers } = evaluation.vocabulary;
  const forge = defaultForge(trackers);
  /** Each answer as it would be without the private repositories of a list, and what it has of those. */
  const answers = new Map<string, Answer>();
  async function fetchContext(request: ContextRequest): Promise<Json> {
    const refusal = whyNotFetch(source, request, policy, forge);
    if (refusal) throw new UserError(refusal, "forbidden");
    const access = accessOf(request);
    const own = access?.kind === "definition" && { [access.key]: request[access.key] ?? evaluation.definition.id };
    // A definition's tasks can be on any tracker, and each says on which.
    const listed = access?.kind === "definition" ? null : (access?.tracker ?? forge);
    const mayRead = (repo: string, tracker = listed): boolean => !whyNotRead(source, { tracker, repo }, policy);
    const value = await inputs.fetchContext({ ...request, ...own }, mayRead).catch((error: unknown) => {
      // A draft that has never been synced has made no issues.
      const isOwn = own && own[access.key] === evaluation.definition.id;
      if (isOwn && error instanceof UserError && error.kind === "not_found") return [];
      throw error;
    });
    if (!access) {
      answers.set(requestKey(request), { publicValue: value, privateItems: [], reads: [] });
      return value;
    }
    if (access.kind === "repository") {
      answers.set(
        requestKey(request),
        withoutConfidential(value, { tracker: access.tracker, repo: access.name, surelyPrivate: true }),
      );
      return value;
    }
    const items = (Array.isArray(value) ? value : [])
      .map((item) => ({ item, tracker: access.tracker, ...access.repositoryOf(item) }))
      .filter(({ tracker, repo }) => mayRead(repo, tracker ?? listed));
    const privateItems = items.flatMap(({ item, tracker, repo, issuesOnly, ...one }) =>
      one.private
        ? { item, read: { tracker, repo, surelyPrivate: true, ...(issuesOnly !== undefined && { issuesOnly }) } }
        : [],
    );
    const publicValue = items.filter((one) => !one.private).map(({ item }) => item);
    answers.set(requestKey(request), {
      publicValue,
      privateItems,
      reads: distinctReads(privateItems.map(({ read }) => read)),
    });
    return items.map(({ item }) => item);
  }
  const wholeLists = new Map<string, Promise<Json[]>>();
  const completeList: PlanInputs["completeList"] = (event, attribute) => {
    const key = canonicalJson([event.publisher, event.id, attribute]);
    const list = wholeLists.get(key) ?? inputs.completeList(event, attribute);
    wholeLists.set(key, list);
    return list;
  };
  const whole = await plan({ ...inputs, fetchContext, completeList });

  // The run is planned again on the public repositories alone. What comes out the same took nothing from private ones.
  async function fetchPublic(request: ContextRequest): Promise<Json> {
    return (answers.get(requestKey(request)) ?? refuse("it was not read")).publicValue;
  }
  const isClean = [...answers.values()].some(({ privateItems }) => privateItems.length > 0)
    ? sameIn(whole, await plan({ ...inputs, keys: undefined, fetchContext: fetchPublic, completeList }))
    : () => true;

  const readOfItem = ownItemReader(
    evaluation.definition,
    (request) => answers.get(requestKey(request))?.privateItems ?? [],
  );

  function withReads<Kind extends Part>(part: Kind): Kind {
    const { requests = [], ...rest } = part;
    const reads = requests.flatMap((request): Read[] => {
      const connection = connectionOf(request);
      if (connection) return [privateRead(connectionTitle(connection))];
      const access = accessOf(request);
      if (!access) return [];
      if (access.kind !== "repository") {
        if (isClean(part)) return [];
        const own = "rule" in part && readOfItem(part, request);
        return own ? [own] : (answers.get(requestKey(request))?.reads ?? []);
      }
      const confidential = isClean(part) ? [] : (answers.get(requestKey(request))?.reads ?? []);
      return [
        { tracker: access.tracker, repo: access.name, surelyPrivate: false, issuesOnly: access.issuesOnly },
        ...confidential,
      ];
    });
    return (reads.length > 0 ? { ...rest, reads: distinctReads(reads) } : rest) as Kind;
  }
  const { steps, instructions, waits } = whole;
  return {
    ...whole,
    steps: steps.map(withReads),
    instructions: instructions.map(withReads),
    waits: waits.map(withReads),
  };
}

/** A confidential issue is private, whatever its repository is. */
function withoutConfidential(value: Json, read: Read): Answer {
  const isConfidential = (item: Json): boolean => isJsonObject(item) && item.confidential === true;
  const privateItems = (Array.isArray(value) ? value : [value]).filter(isConfidential).map((item) => ({ item, read }));
  if (privateItems.length === 0) return { publicValue: value, privateItems, reads: [] };
  return {
    publicValue: Array.isArray(value) ? value.filter((item) => !isConfidential(item)) : null,
    privateItems,
    reads: [read],
  };
}

/** The plan of a run whose events the policy does not let it see, or null when it may see them. */
function barredPlan(evaluation: Evaluation): Plan | null {
  const { definition, cause, vocabulary } = evaluation;
  const { policy } = vocabulary;
  const closed = whyClosed(policy);
  const unseen = eventsOf(cause).map((event) => whyNotSee(definition.source, event, vocabulary));
  const reason = closed ?? unseen.find(Boolean);
  if (!reason) return null;
  // An error, unlike `not_matched`, can be retried. A burst needs that when some of its events may be seen.
  const outcome = closed || unseen.includes(null) ? "rule_eval_error" : "not_matched";
  return { ...EMPTY_PLAN, outcomes: partsOf(evaluation).map(({ id }) => ({ rule: id, outcome, reason })) };
}

/** Says of a part of `plan` whether `other` has it too. Steps pass values on, so those of one item count as one. */
function sameIn(plan: Plan, other: Plan): (part: Part) => boolean {
  const [ours, theirs] = [contentsOf(plan), contentsOf(other)];
  return (part) => ours.get(groupOf(part)) === theirs.get(groupOf(part));
}

function groupOf(part: Part): string {
  return "rule" in part ? `${part.rule} ${part.item}` : part.id;
}

/** A digest for each group. */
function contentsOf({ steps, instructions, waits }: Plan): Map<string, string> {
  const parts = [...steps, ...instructions, ...waits].map((part) => ({ ...part, requests: [] }));
  return new Map([...groupBy(parts, groupOf)].map(([group, members]) => [group, digest(members)]));
}
