/** What the contract suites need to know about a tracker, and their common setup. */
import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, beforeEach, expect } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { configureSinks } from "../../../src/trackers/configure.ts";
import type { Forge } from "../../../src/trackers/forge.ts";
import { type IssueDraft, TrackerError } from "../../../src/trackers/sink.ts";
import { type FaultProxy, startFaultProxy } from "../fault-proxy.ts";

export interface World {
  /** The tracker's real address. */
  url: string;
  /** The settings for reaching it at `url`. */
  settings(url: string, token?: string): Record<string, string>;
  /** A repository in which `person` can be assigned and the milestone "v1" exists. */
  repo: string;
  person: string;
  /** How many issues, or comments on issue `number`, hold `text`. Asked of the tracker, not through the sink. */
  count(text: string, number?: number): Promise<number>;
}

export interface Commit {
  branch: string;
  /** The branch that it starts from, when that is another. One that does not exist gives a commit without a parent. */
  from?: string;
  /** Makes it a merge commit. */
  merges?: string;
  /** Null removes the file. */
  changes: Record<string, string | null>;
}

export interface ForgeWorld extends World {
  /** An empty repository of the same owner. */
  freshRepo(): Promise<string>;
  /** Makes the commits in `repo`, and returns their ids. */
  push(commits: Commit[]): Promise<string[]>;
  personOpens(issue: { title: string; body: string; labels: string[] }): Promise<number>;
  personComments(number: number, body: string): Promise<void>;
  /** Opens a pull request from `branch` with our own account. */
  openPull(branch: string, title: string, body: string): Promise<void>;
  deleteIssue(number: number): Promise<void>;
  edit(
    repo: string,
    fields: { name?: string; archived?: boolean; has_issues?: boolean; private?: boolean },
  ): Promise<void>;
}

export function sinkFor(variables: Record<string, string>): Forge {
  return configureSinks(loadSettings(variables, import.meta.dirname))[0] as Forge;
}

/** A sink that reaches the world through a fault proxy. Filled in before the first test. */
export function throughProxy(world: () => World) {
  const context = {} as { sink: Forge; proxy: FaultProxy };
  beforeAll(async () => {
    context.proxy = await startFaultProxy(world().url);
    context.sink = sinkFor(world().settings(context.proxy.url));
  });
  beforeEach(() => context.proxy.reset());
  afterAll(() => context.proxy.close());
  return context;
}

export function call(extra = {}) {
  return { signal: AbortSignal.timeout(120_000), max: 1000, ...extra };
}

/** A draft with a marker of its own, and the arguments for writing and finding it. */
export function task(fields: Partial<IssueDraft> = {}) {
  const idempotencyKey = randomUUID();
  const marker = `<!-- activity-core:${idempotencyKey} -->`;
  const draft = {
    title: "A task",
    labels: [],
    assignees: [],
    ...fields,
    body: `${fields.body ?? "Do it."}\n\n${marker}`,
  };
  return { draft, marker, attempt: { ...call(), idempotencyKey, marker, since: new Date() } };
}

export async function failure(promise: Promise<unknown>): Promise<TrackerError> {
  const error = await promise.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(TrackerError);
  return error as TrackerError;
}
