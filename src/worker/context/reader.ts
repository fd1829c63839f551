/** Reads what the planner asks for. It needs no database and no stored run. The policy is the planner's to apply. */

import { refuse, UserError } from "../../common/errors.ts";
import type { Json } from "../../common/json.ts";
import type { Settings } from "../../config/settings.ts";
import type { ReadLimit, SourceServices } from "../../context/descriptor.ts";
import { accessOf, descriptorOf } from "../../context/lookup.ts";
import { fetchHttp } from "../../fetching/fetch.ts";
import type { EventEnvelope } from "../../language/event.ts";
import { forgeOf } from "../../language/events/forge.ts";
import { listedFiles } from "../../language/events/listed-files.ts";
import { cleanJson } from "../../language/events/values.ts";
import type { ContextRequest, PlanInputs } from "../../language/plan.ts";
import { configureForges } from "../../trackers/configure.ts";
import type { BoundedRead, Forge } from "../../trackers/forge.ts";
import { isRefusal } from "../../trackers/refusals.ts";
import { withCostlyFields } from "./costly-fields.ts";

const MAX_CHANGED_FILES = 100_000;
/** For all the values of one run, as JSON text. */
const MAX_TOTAL_LENGTH = 64 * 1024 * 1024;
/** A list takes many requests, so it gets this many times the time-out of one. */
export const LIST_TIMEOUTS = 10;
const SLOW_LIST_TIMEOUTS = 60;

export type Forges = ReadonlyMap<string, Forge>;

/** Wraps each read of a forge. `place` is the repository or owner that is read. */
export type AroundRead = <Result>(forge: Forge, place: string, read: () => Promise<Result>) => Promise<Result>;

export interface LedgerReads extends Pick<SourceServices, "readTasks"> {
  /** Those of these ids in markers that are the definition's. */
  writesOf(definition: string, ids: string[]): Promise<string[]>;
}

const NO_LEDGER: LedgerReads = {
  readTasks: () => refuse("tasks are read from the database, which this command does not use"),
  writesOf: async () => [],
};

/** The named forge, or for null the first that is set up. */
export function forgeNamed(forges: Forges, tracker: string | null): Forge | undefined {
  return tracker === null ? [...forges.values()][0] : forges.get(tracker);
}

/** Make one for each plan: it counts the bytes that it has read. */
export function contextReader(
  settings: Settings,
  forges: Forges = configureForges(settings),
  around: AroundRead = (_forge, _place, read) => read(),
  ledger: LedgerReads = NO_LEDGER,
): PlanInputs {
  let total = 0;

  function ask<Result>(
    tracker: string | null,
    place: string,
    limit: ReadLimit,
    read: (forge: Forge, bounds: BoundedRead) => Promise<Result>,
  ): Promise<Result> {
    const forge = forgeNamed(forges, tracker);
    if (!forge) {
      throw new UserError(
        `${tracker ?? "a forge"} is not set up to read from; see ISSUE_SINK in docs/reference/trackers.md`,
      );
    }
    const [max, timeouts] =
      "items" in limit ? [limit.items, limit.slow ? SLOW_LIST_TIMEOUTS : LIST_TIMEOUTS] : [limit.bytes, 1];
    const timeoutMs = Math.ceil(settings.TRACKER_TIMEOUT_SECONDS * 1000 * timeouts);
    return around(forge, place, () => read(forge, { max, signal: AbortSignal.timeout(timeoutMs) }));
  }

  async function changedFiles(event: EventEnvelope, attribute: string): Promise<string[]> {
    const { repo_full_name: repo, before, after, on_default_branch, pull_number, head_sha } = event.attributes;
    const tracker = forgeOf(event);
    if (attribute !== "changed_files" || !tracker || typeof repo !== "string") {
      throw new UserError("only the changed_files of a push or a pull request can be fetched from its forge");
    }
    const push = { before: `${before}`, after: `${after}`, onDefaultBranch: on_default_branch === true };
    try {
      return await ask(tracker, repo, { items: MAX_CHANGED_FILES }, (forge, bounds) =>
        typeof pull_number === "number"
          ? forge.pullFiles({ repo, number: pull_number, is_pull_request: true }, String(head_sha ?? ""), bounds)
          : forge.changedFiles(repo, push, bounds),
      );
    } catch (error) {
      const isFinal = !forges.has(tracker) || isRefusal(error);
      const listed = isFinal && listedFiles(event, attribute);
      if (listed) return listed;
      throw error;
    }
  }

  async function fetchValue(request: ContextRequest, mayRead = (_repo: string) => true): Promise<Json> {
    const descriptor = descriptorOf(request);
    if (!("fetch" in descriptor)) throw new Error(`a source of type ${request.type} is not fetched`);
    const value = await descriptor.fetch(request, {
      withCostlyFields(issues, ...args) {
        const allowed = accessOf(request)?.kind === "owner" ? issues.filter(({ repo }) => mayRead(repo)) : issues;
        const ownWrites = (ids: string[]): Promise<string[]> => ledger.writesOf(String(request.reader), ids);
        return withCostlyFields((request.fields ?? []) as string[], ownWrites, allowed, ...args);
      },
      readTasks: ledger.readTasks,
      get: async (asked) => (await fetchHttp(asked, settings)).value ?? null,
      readForge(limit, read) {
        const access = accessOf(request);
        if (!access) throw new Error(`the descriptor of ${request.type} does not say what it reads on a forge`);
        return ask(access.tracker, access.name, limit, read);
      },
    });
    return descriptor.value.parse(value);
  }

  async function counted<Value extends Json>(read: () => Promise<Value>): Promise<Value> {
    const value = total > MAX_TOTAL_LENGTH ? null : await read();
    total += JSON.stringify(value).length;
    if (total > MAX_TOTAL_LENGTH) throw new UserError("the run has read more than 64 MiB of context; read less");
    return cleanJson(value as Value);
  }

  return {
    fetchContext: (...request) => counted(() => fetchValue(...request)),
    completeList: (event, attribute) => counted(() => changedFiles(event, attribute)),
  };
}
