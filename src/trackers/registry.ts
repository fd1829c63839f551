/** The kinds of tracker. This file alone imports from a kind's folder, and `check` loads it. */
import { gitea } from "./gitea/kind.ts";
import { github } from "./github/kind.ts";
import { gitlab } from "./gitlab/kind.ts";
import type { KnownTrackers, TrackerKind } from "./kind.ts";
import { nullKind } from "./null/kind.ts";
import { rest } from "./rest/kind.ts";

/**
 * A forge that also sends the headers of another stands before that one. Without ISSUE_SINK, the first that is set up is
 * the default, so a new kind goes after those that there are.
 */
export const KINDS: readonly TrackerKind[] = [gitea, github, rest, gitlab, nullKind];

/** Each is also the name of a tracker, which has the kind's own settings. */
export const KIND_NAMES = KINDS.map(({ name }) => name);
/** The kinds that send webhooks and can be read from. */
export const FORGE_NAMES = KIND_NAMES.filter((name) => kindOf(name)?.forge);
/** The forge that examples name. */
export const EXAMPLE_FORGE = gitea.name;

/** The operator's first forge, which is read where none is named. */
export function defaultForge(trackers: KnownTrackers): string | null {
  return trackers?.find(({ kind }) => kind.forge)?.name ?? null;
}

export function forgeForHints(trackers: KnownTrackers): string {
  return defaultForge(trackers) ?? EXAMPLE_FORGE;
}

/** Without `trackers`, it knows only the trackers that have their kind's name. */
export function kindOf(tracker: string | null | undefined, trackers?: KnownTrackers): TrackerKind | undefined {
  return KINDS.find(({ name }) => name === tracker) ?? trackers?.find(({ name }) => name === tracker)?.kind;
}

/** Whether one of the trackers can have a repository of this name. Without `trackers`, whether any kind can. */
export function isRepository(name: string, trackers?: KnownTrackers): boolean {
  return (trackers?.map(({ kind }) => kind) ?? KINDS).some((kind) => kind.isRepository(name));
}

/** The syntax of a tracker's name, which becomes part of variables, an address and the ids of events. */
export const TRACKER_NAME = /^[a-z][a-z0-9_-]{0,39}$/;

export function isTrackerName(name: string): boolean {
  return TRACKER_NAME.test(name);
}

/** A repository or an owner for people to read: `work:acme/app` on a tracker that the operator has named. */
export function placeName(tracker: string | null | undefined, name: string): string {
  return !tracker || kindOf(tracker) ? name : `${tracker}:${name}`;
}
