/** Reads what the planner asks for. It needs no database and no stored run. The policy is the planner's to apply. */
import { UserError } from "../../language/errors.ts";
import type { EventEnvelope } from "../../language/event.ts";
import { listedFiles } from "../../language/events/listed-files.ts";
import { cleanJson } from "../../language/events/values.ts";
import type { Json } from "../../language/json.ts";
import type { ContextRequest, PlanInputs } from "../../language/plan.ts";
import { forgeOf } from "../../language/planning/setting.ts";
import type { Settings } from "../../settings.ts";
import { configureForges } from "../../trackers/configure.ts";
import type { BoundedRead, Forge } from "../../trackers/forge.ts";
import { TrackerError } from "../../trackers/sink.ts";
import { fetchText } from "./http.ts";
import { parseData } from "./parse.ts";

const MAX = { fileBytes: 1024 * 1024, repos: 10_000, issues: 5000, changedFiles: 100_000 };
/** For all the values of one run, as JSON text. */
const MAX_TOTAL_LENGTH = 64 * 1024 * 1024;
/** A list takes many requests, so it gets this many times the time-out of one. */
const LIST_TIMEOUTS = 10;

type Forges = ReadonlyMap<string, Forge>;
type Request<Type> = Extract<ContextRequest, { type: Type }>;

/** Wraps each read of a forge. `place` is the repository or owner that is read. */
export type AroundRead = <Result>(forge: Forge, place: string, read: () => Promise<Result>) => Promise<Result>;

/** The named forge, or for null the first that is set up. */
export function forgeNamed(forges: Forges, tracker: string | null): Forge | undefined {
  return tracker === null ? [...forges.values()][0] : forges.get(tracker);
}

/** Make one for each plan: it counts the bytes that it has read. */
export function contextReader(
  settings: Settings,
  forges: Forges = configureForges(settings),
  around: AroundRead = (_forge, _place, read) => read(),
): PlanInputs {
  let total = 0;

  function ask<Result>(
    tracker: string | null,
    place: string | null,
    limit: keyof typeof MAX,
    read: (forge: Forge, bounds: BoundedRead) => Promise<Result>,
  ): Promise<Result> {
    const forge = forgeNamed(forges, tracker);
    if (!forge) {
      throw new UserError(`${tracker ?? "a forge"} is not set up to read from; see ISSUE_SINK in docs/trackers.md`);
    }
    const timeoutMs = settings.TRACKER_TIMEOUT_SECONDS * 1000 * (limit === "fileBytes" ? 1 : LIST_TIMEOUTS);
    return around(forge, place ?? "", () =>
      read(forge, { max: MAX[limit], signal: AbortSignal.timeout(Math.ceil(timeoutMs)) }),
    );
  }

  async function http({ url, timeout }: Request<"http">): Promise<Json> {
    return parseData(await fetchText(url, timeout, settings.HTTP_ALLOWED_HOSTS), "json", "the reply");
  }

  async function file({ tracker, repo, path, ref, parse }: Request<"repo-file">): Promise<Json> {
    const saved = await ask(tracker, repo, "fileBytes", (forge, bounds) =>
      forge.readFile(repo ?? "", path, ref, bounds),
    );
    const text = saved?.replace(/\r\n?/g, "\n") ?? "";
    return { exists: saved !== null, text, data: parse && parseData(text, parse, `${path} in ${repo}`) };
  }

  async function repos({ tracker, org, topic, archived }: Request<"repos">): Promise<Json> {
    const all = await ask(tracker, org, "repos", (forge, bounds) => forge.listRepositories(org, bounds));
    // Both forges keep topics in lower case.
    return all
      .filter((repo) => (archived || !repo.archived) && (topic === null || repo.topics.includes(topic.toLowerCase())))
      .map(({ id: _id, open_to_accounts: _open, ...repo }) => repo);
  }

  async function issues({ tracker, repo, ...query }: Request<"issues">): Promise<Json> {
    const found = await ask(tracker, repo, "issues", (forge, bounds) => forge.listIssues(repo ?? "", query, bounds));
    return found.map(({ repo: _repo, milestone: _milestone, due: _due, ...issue }) => issue);
  }

  async function changedFiles(event: EventEnvelope, attribute: string): Promise<string[]> {
    const { repo_full_name: repo, before, after, on_default_branch } = event.attributes;
    const tracker = forgeOf(event);
    if (attribute !== "changed_files" || !tracker || typeof repo !== "string") {
      throw new UserError("only the changed_files of a push can be fetched from its forge");
    }
    const push = { before: `${before}`, after: `${after}`, onDefaultBranch: on_default_branch === true };
    try {
      return await ask(tracker, repo, "changedFiles", (forge, bounds) => forge.changedFiles(repo, push, bounds));
    } catch (error) {
      const isFinal = !forges.has(tracker) || (error instanceof TrackerError && error.kind === "permanent");
      const listed = isFinal && listedFiles(event, attribute);
      if (listed) return listed;
      throw error;
    }
  }

  function fetchValue(request: ContextRequest): Promise<Json> {
    if (request.type === "http") return http(request);
    if (request.type === "repo-file") return file(request);
    return request.type === "repos" ? repos(request) : issues(request);
  }

  async function counted<Value extends Json>(read: () => Promise<Value>): Promise<Value> {
    const value = total > MAX_TOTAL_LENGTH ? null : await read();
    total += JSON.stringify(value).length;
    if (total > MAX_TOTAL_LENGTH) throw new UserError("the run has read more than 64 MiB of context; read less");
    return cleanJson(value as Value);
  }

  return {
    fetchContext: (request) => counted(() => fetchValue(request)),
    completeList: (event, attribute) => counted(() => changedFiles(event, attribute)),
  };
}
