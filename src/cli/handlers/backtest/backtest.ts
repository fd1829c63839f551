import { UserError } from "../../../common/errors.ts";
import type { JsonObject } from "../../../common/json.ts";
import { loadSettings, type Settings } from "../../../config/settings.ts";
import type { Submission } from "../../../operations/drafts.ts";
import type { Backtest } from "../../../operations/history/backtest.ts";
import { readSince } from "../../../operations/since.ts";
import { distinctProblems, readContext, submissionsAt } from "../../drafts.ts";
import { type JsonOption, print } from "../../output.ts";
import { hasErrors } from "../../problems.ts";
import { serverAt } from "../../server.ts";
import { backtestAsMarkdown } from "./markdown.ts";
import { backtestAsText } from "./text.ts";

interface Options extends JsonOption {
  since: string;
  source?: string;
  context?: string;
  server?: string;
  format?: "text" | "markdown";
  showPrivate?: boolean;
}

type Request = { since: Date; context: JsonObject; changed_only: boolean };

export async function backtestCommand(paths: string[], options: Options): Promise<void> {
  const since = readSince(options.since);
  const request = { since, context: readContext(options.context), changed_only: paths.length === 0 };
  const settings = loadSettings();
  const server = options.server === undefined ? null : serverAt(options.server, settings);
  const { submissions, problems } = await submissionsAt(settings, paths, options.source);
  if (problems.length === 0 && submissions.every(({ files }) => files.length === 0)) {
    throw new UserError(`There is no definition in ${paths.join(", ") || "this project"}.`);
  }

  const parts = server
    ? await Promise.all(
        submissions.map((one) => server.submit<Backtest>("backtest", { ...one, ...request, since: options.since })),
      )
    : await backtestHere(settings, submissions, request);
  const result: Backtest = {
    since: parts[0]?.since ?? since.toISOString(),
    until: parts.at(-1)?.until ?? new Date().toISOString(),
    problems: distinctProblems([{ problems }, ...parts]),
    definitions: parts.flatMap((part) => part.definitions),
  };
  if (hasErrors(result.problems)) process.exitCode = 1;
  const { format = server ? "markdown" : "text" } = options;
  print(
    options,
    result,
    format === "markdown" ? (all) => backtestAsMarkdown(all, options.showPrivate) : backtestAsText,
  );
}

async function backtestHere(settings: Settings, submissions: Submission[], request: Request): Promise<Backtest[]> {
  const { readStore } = await import("../../store.ts");
  const { backtest } = await import("../../../operations/history/backtest.ts");
  const { configureForges } = await import("../../../trackers/configure.ts");
  const { storeReader } = await import("../../../worker/context/store-reader.ts");
  return readStore(async (store) => {
    const forges = configureForges(settings);
    const progress = showProgress();
    const live = { reader: () => storeReader(store, settings, forges), onProgress: progress.update };
    const parts: Backtest[] = [];
    for (const submission of submissions) parts.push(await backtest(store, { ...submission, ...request, ...live }));
    progress.end();
    return parts;
  });
}

/** One line that changes on a terminal, and a line now and then in a log. */
function showProgress(): { update(definition: string, share: number): void; end(): void } {
  const { stderr } = process;
  const clear = stderr.isTTY ? "\r\u001b[K" : "";
  let nextAt = 0;
  return {
    update(definition, share) {
      if (Date.now() < nextAt) return;
      nextAt = Date.now() + (stderr.isTTY ? 100 : 2000);
      stderr.write(`${clear}Backtesting ${definition}: ${Math.floor(share * 100)}%${stderr.isTTY ? "" : "\n"}`);
    },
    end: () => stderr.write(clear),
  };
}
