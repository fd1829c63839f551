/** Why a read or a step is not allowed, or null when it is. `check`, the planner and a live run all ask here. */

import { actionNamed, targetsOf } from "../../actions/registry.ts";
import type { JsonObject } from "../../common/json.ts";
import { connectionOf, connectionTitle } from "../../context/http/request.ts";
import { accessOf } from "../../context/lookup.ts";
import { kindOf, placeName } from "../../trackers/registry.ts";
import type { Catalogue, Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition } from "../definition.ts";
import type { EventEnvelope } from "../event.ts";
import { forgeOf } from "../events/forge.ts";
import type { ContextRequest } from "../plan.ts";
import { namedTracker } from "../planning/target-tracker.ts";
import { globsOn, isAmong, reachesOwner } from "./globs.ts";
import { grantOf, POLICY_FILE, type Policy } from "./policy.ts";

/** A `tracker` of null is not known yet. What is refused then is refused on every tracker. */
export type Place = { tracker: string | null; repo: string };

type Subject = Pick<ActivityDefinition, "source" | "governance">;

export function whyClosed(policy: Policy | undefined): string | null {
  return policy?.fault ? `nothing is allowed until ${POLICY_FILE} is mended and synced (${policy.fault})` : null;
}

function notGranted(source: string, deed: string, key: string): string {
  return `the policy does not let ${source} ${deed}; the operator can add it to "${key}" in ${POLICY_FILE}`;
}

/** For a tracker that only records, it is not known where the repository is. */
export function globsAt(tracker: string | null, globs: readonly string[]): string[] {
  return globsOn(kindOf(tracker)?.onlyRecords ? null : tracker, globs);
}

/** With its tracker wherever the globs tell trackers apart. */
function shown({ tracker, repo }: Place, globs: readonly string[]): string {
  return tracker && globs.some((glob) => glob.includes(":")) ? `${tracker}:${repo}` : placeName(tracker, repo);
}

export function whyNotRead(source: string, { tracker, repo }: Place, policy: Policy | undefined): string | null {
  const { read } = grantOf(source, policy);
  // An event may name its repository in any form.
  if (isAmong(repo.includes("/") ? repo : `${repo}/`, globsAt(tracker, read))) return null;
  return notGranted(source, `read ${shown({ tracker, repo: repo.slice(0, 201) }, read)}`, "read");
}

/** An event tells of its repository, so seeing it is a read. One that no forge has sent is about the default tracker. */
export function whyNotSee(source: string, event: EventEnvelope, { policy, trackers }: Vocabulary): string | null {
  const repo = event.attributes.repo_full_name;
  if (!policy || !repo || typeof repo !== "string") return null;
  return whyNotRead(source, { tracker: forgeOf(event) ?? trackers?.[0]?.name ?? null, repo }, policy);
}

/** `forge` is the one that is read where the request names none. */
export function whyNotFetch(
  source: string,
  request: ContextRequest,
  policy: Policy | undefined,
  forge: string | null = null,
): string | null {
  const connection = connectionOf(request);
  if (connection) return whyNotConnect(source, connection, policy);
  const access = accessOf(request);
  if (!access || access.kind === "definition") return null;
  const place = { tracker: namedTracker(access.tracker) ?? forge, repo: access.name };
  if (access.kind === "repository") return whyNotRead(source, place, policy);
  const { read } = grantOf(source, policy);
  if (reachesOwner(access.name, globsAt(place.tracker, read))) return null;
  return notGranted(source, `read any repository of ${shown(place, read)}`, "read");
}

function whyNotConnect(source: string, connection: string, policy: Policy | undefined): string | null {
  // Each spelling that gives the same variables is the same connection.
  const spelled = (name: string): string => name.replaceAll("-", "_");
  if (isAmong(spelled(connection), grantOf(source, policy).connections.map(spelled))) return null;
  return notGranted(source, `use ${connectionTitle(connection)}`, "connections");
}

export function whyNotUse(source: string, action: string, policy: Policy | undefined): string | null {
  const allowed = actionNamed(action).needsNoGrant || isAmong(action, grantOf(source, policy).actions);
  return allowed ? null : notGranted(source, `use ${action}`, "actions");
}

export function whyNotWrite({ source, governance }: Subject, place: Place, policy: Policy | undefined): string | null {
  const { write } = grantOf(source, policy);
  const { repos } = governance;
  const isOutside = (globs: string[]): boolean => !isAmong(place.repo, globsAt(place.tracker, globs));
  if (isOutside(write)) return notGranted(source, `write to ${shown(place, write)}`, "write");
  if (repos === null || !isOutside(repos)) return null;
  return `${shown(place, repos)} is outside the definition's "governance.repos" (${repos.join(", ") || "none"}); add it there`;
}

export function whyNotCall(
  source: string,
  called: Pick<ActivityDefinition, "id" | "source"> | undefined,
  policy: Policy | undefined,
): string | null {
  if (!called || called.source === source || isAmong(called.id, grantOf(source, policy).run_definitions)) return null;
  return notGranted(source, `run ${called.id}, which has the rights of ${called.source}`, "run_definitions");
}

/** All that can be said of a step without asking a forge. */
export function whyNotStep(
  definition: Subject,
  action: string,
  input: JsonObject,
  { policy, definitions }: Partial<Pick<Catalogue, "policy" | "definitions">>,
  tracker: string | null = null,
): string | null {
  const { startsDefinition } = actionNamed(action);
  const called = startsDefinition ? definitions?.get(String(input[startsDefinition])) : undefined;
  const reasons = [
    whyClosed(policy),
    whyNotUse(definition.source, action, policy),
    whyNotCall(definition.source, called, policy),
    ...targetsOf(action, input).map((repo) => whyNotWrite(definition, { tracker, repo }, policy)),
  ];
  return reasons.find((reason) => reason !== null) ?? null;
}
