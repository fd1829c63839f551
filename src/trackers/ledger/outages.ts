/**
 * Decides what a tracker's failure holds up. These are the keys of its circuit breakers, and what pauses each:
 * - `github`, every request: the account is refused, or a request that concerns no repository fails too.
 * - `github/acme`, every request in a lane: a rate limit.
 * - `github:acme/app`, the steps in one repository: several of them have failed, with no write there in between.
 * - `github:*`, the steps in all repositories where one has failed: several creations or several repositories have
 *   failed, with no write anywhere in between. Other repositories go on, and their first write ends this pause.
 */

import { backoffMs, inMs } from "../../common/backoff.ts";
import { MINUTE, SECOND } from "../../common/duration.ts";
import { StepWait } from "../../engine/step-errors.ts";
import type { Step } from "../../engine/steps.ts";
import type { Queries } from "../../store/database.ts";
import type { TrackerState } from "../../store/generated/client.ts";
import { together } from "../../store/together.ts";
import { AccountRefused } from "../http/failures.ts";
import { isRefusal } from "../refusals.ts";
import { type IssueSink, TrackerError } from "../sink.ts";
import { isTrackerPaused, pause, pauses, resume } from "./breaker.ts";

/** Fewer failures may be the fault of the steps themselves. */
const SEVERAL = 3;
/** Short enough to fit into what is left of a step's lease after a call has timed out. */
const PING_MS = 5 * SECOND;
/** A probe or the end of the pause wakes a step. This is for a worker that dies at that very moment. */
const RECHECK_MS = 10 * MINUTE;

type Tracker = Pick<IssueSink, "limitsEachOwner" | "ping"> & { name: string };
/** A repository, an owner, or the step that works in a repository. Only steps count toward the last two breakers. */
type Target = string | Step;

const repoOf = (target: Target): string => (typeof target === "string" ? target : (target.repo ?? ""));

/** What shares a pace and a rate limit: a tracker, or one owner's part of it, as `github/acme`. */
export function laneOf(sink: Tracker, repo: string | null): string {
  return sink.limitsEachOwner && repo ? `${sink.name}/${repo.toLowerCase().split("/")[0]}` : sink.name;
}

function keysOf(sink: Tracker, repo: string): { whole: string[]; all: string; one: string } {
  return { whole: [sink.name, laneOf(sink, repo)], all: `${sink.name}:*`, one: `${sink.name}:${repo.toLowerCase()}` };
}

/** The trackers and lanes that are down or have told us to wait. One bad repository is not among them. */
export async function pausedTrackers(queries: Queries): Promise<TrackerState[]> {
  const states = (await pauses(queries)).map((state) => ({ ...state, tracker: state.tracker.replace(":*", "") }));
  return states.filter(({ tracker }) => !tracker.includes(":")).sort((a, b) => a.tracker.localeCompare(b.tracker));
}

/** In SQL, since Prisma would compile a query anew for each length of the list. */
async function readStates(queries: Queries, wanted: string[][]): Promise<TrackerState[][]> {
  const states = await queries.$queryRaw<
    TrackerState[]
  >`SELECT * FROM tracker_states WHERE tracker = ANY(${wanted.flat()}::text[])`;
  return wanted.map((keys) => states.filter(({ tracker }) => keys.includes(tracker)));
}

const statesOf = together(readStates);
const statesAfterWrite = together(readStates, { lingers: true });

/** Throws while a pause holds the target up. Otherwise gives the rows of its tracker and its lane. */
export async function checkTracker(queries: Queries, sink: Tracker, target: Target): Promise<TrackerState[]> {
  const keys = keysOf(sink, repoOf(target));
  const states = await statesOf(queries, Object.values(keys).flat());
  const whole = states.filter(({ tracker }) => keys.whole.includes(tracker));
  const [all, one] = [keys.all, keys.one].map((key) => states.find(({ tracker }) => tracker === key));
  const ofSteps = typeof target === "string" || !one?.failed.length ? [] : [all?.paused_until ? all : one];
  const paused = [...whole, ...ofSteps].find(isTrackerPaused);
  if (paused) throw waitBehind(queries, paused, inMs(RECHECK_MS));
  return whole;
}

function waitBehind(queries: Queries, { tracker, reason }: TrackerState, until?: Date): StepWait {
  const where = { tracker, paused_until: { not: null } };
  const isOver = async (): Promise<boolean> => (await queries.trackerState.count({ where })) === 0;
  return new StepWait({ kind: "tracker", key: tracker, detail: reason }, until, isOver);
}

/**
 * Reads or writes unless a pause holds the target up, and begins or ends pauses by how that goes. Of the tracker's
 * errors only a permanent one comes out: the others become a StepWait.
 */
export async function usingTracker<Result>(
  queries: Queries,
  sink: Tracker,
  target: Target,
  work: () => Promise<Result>,
): Promise<Result> {
  const states = await checkTracker(queries, sink, target);
  const repo = repoOf(target);
  const step = typeof target === "string" ? null : target;
  const { all, one } = keysOf(sink, repo);
  async function noteAnswer(): Promise<void> {
    for (const { tracker, paused_until } of states)
      if (paused_until) await resume(queries, { tracker, paused_until: { lte: new Date() } });
  }

  try {
    const result = await work();
    await noteAnswer();
    // Reads may work while writes fail or are limited, so only a write shows that the trouble is over.
    if (step?.sent !== "yes") return result;
    if ((await statesAfterWrite(queries, [all, one])).some(({ failed }) => failed.length > 0))
      await resume(queries, { tracker: { in: [all, one] }, failed: { isEmpty: false } });
    for (const { tracker, limit_ends_at } of states)
      if (limit_ends_at)
        await queries.trackerState.updateMany({ where: { tracker, limit_ends_at }, data: { limit_ends_at: null } });
    return result;
  } catch (error) {
    if (!(error instanceof TrackerError) || error.kind === "permanent") throw error;
    if (error.rateLimit) throw waitBehind(queries, await pause(queries, laneOf(sink, repo), error));
    const isDown = error instanceof AccountRefused || !(await answersPing(sink));
    if (!isDown) await noteAnswer();
    const key = isDown ? sink.name : step && (await countFailure(queries, sink, step, error));
    const more = key === all ? ` That was for ${repo}, and no write has succeeded since the failures began.` : "";
    if (key) throw waitBehind(queries, await pause(queries, key, error, more), inMs(RECHECK_MS));

    const kind = error.kind === "unclear" ? "proof" : "repository";
    const until = error.retryAt ?? (step ? inMs(backoffMs(step.waiting_since ?? new Date(), MINUTE)) : undefined);
    throw new StepWait({ kind, key: one, detail: error.message }, until);
  }
}

/** A refusal that is final is an answer too. */
async function answersPing(sink: Tracker): Promise<boolean> {
  return sink.ping?.({ signal: AbortSignal.timeout(PING_MS) }).then(() => true, isRefusal) ?? true;
}

/** Gives the key of the breaker that has now seen several failures, if one has. */
async function countFailure(queries: Queries, sink: Tracker, step: Step, error: TrackerError): Promise<string | null> {
  const { all, one } = keysOf(sink, repoOf(step));
  const add = (key: string, culprit: string): Promise<number> => queries.$executeRaw`
    INSERT INTO tracker_states AS state (tracker, failed) VALUES (${key}, ARRAY[${culprit}])
    ON CONFLICT (tracker) DO UPDATE SET failed = state.failed || excluded.failed
    WHERE cardinality(state.failed) < ${SEVERAL} AND NOT state.failed @> excluded.failed`;
  // A step or a repository that is known to fail says nothing new about the tracker.
  if (await add(one, step.id)) await add(all, error.kind === "unclear" ? step.id : one);
  const states = await queries.trackerState.findMany({ where: { tracker: { in: [all, one] } } });
  const tripped = states.filter(({ failed }) => failed.length >= SEVERAL).map(({ tracker }) => tracker);
  return tripped.includes(all) ? all : (tripped[0] ?? null);
}
