/** What the last sync of the folders, and of each git repository, found wrong. */
import { advice, type Finding, ok, warning } from "../../common/finding.ts";
import { groupBy } from "../../common/group-by.ts";
import type { Problem } from "../../language/problem.ts";
import { lastProblems, type SyncPart } from "../../sync/problems.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import type { Overview } from "../overview.ts";
import { MAX_PAGE } from "../paging.ts";
import { listRepositories } from "../repositories/list.ts";

const MAX_SHOWN = 20;
const SYNC = "`activity-core sync`";
const PAGES: Record<SyncPart, string> = {
  "event types": "events",
  actions: "actions",
  definitions: "definitions",
  checkout: "definitions",
};

const isError = ({ severity }: Problem): boolean => severity === "error";
const placed = ({ file, line, message }: Problem): string => `${file}:${line}: ${message}`;
const sentence = (text: string): string => (/[.?!]$/.test(text) ? text : `${text}.`);

export async function checkLastSync(store: CatalogueStore, state: Overview): Promise<Finding[]> {
  const [parts, { items: repositories }, { revision }] = await Promise.all([
    lastProblems(store.db),
    listRepositories(store, { limit: MAX_PAGE }),
    store.catalogues.latest(),
  ]);
  const unnamed = new Set(state.broken_definitions.items);

  /** One finding for each file, with its first error. */
  function ofFiles(problems: Problem[], link: string, cure: string): Finding[] {
    return [...groupBy(problems.filter(isError), ({ file }) => file)].map(([subject, errors]) => {
      const lines = errors.map(placed);
      const definition = [...unnamed].find(({ problem }) => lines.some((line) => line.endsWith(problem)));
      if (definition) unnamed.delete(definition);
      const more = lines.length > 1 ? ` More errors there: ${lines.length - 1}.` : "";
      const effect = definition ? `${definition.id} runs its last good version.` : "What is in force has not changed.";
      const page = definition ? `definitions/${definition.id}` : link;
      return warning(`${sentence(lines[0] ?? "")}${more} ${effect} ${cure}`, { subject, link: page });
    });
  }

  const files = [
    ...parts.flatMap(({ part, problems }) => ofFiles(problems, PAGES[part], `Correct that, and run ${SYNC}.`)),
    ...repositories.flatMap(({ problems }) => ofFiles(problems, "definitions", "Push a correction.")),
    // Those whose error is not among the stored ones.
    ...[...unnamed].map(({ id, problem }) =>
      warning(`${sentence(problem)} ${id} runs its last good version until its file is corrected and synced.`, {
        subject: id,
        link: `definitions/${id}`,
      }),
    ),
  ];
  const isCut = files.length > MAX_SHOWN || parts.some(({ errors, problems }) => errors > problems.length);
  const warnings = parts.reduce((sum, part) => sum + part.warnings, 0);
  const firstWarning = parts.flatMap(({ problems }) => problems).find((problem) => !isError(problem));

  const findings = [
    revision === 0 && warning(`Nothing has been synced yet. Run ${SYNC}.`, { link: "definitions" }),
    ...repositories.map(
      ({ id, error, failing_since }) =>
        error !== null &&
        warning(
          `The repository ${id} has not been readable since ${failing_since}, so its definitions stay as they are. ${sentence(error)} Check its server, and its address and login in ACTIVITY_DEFINITION_REPOS.`,
          { subject: `Repository ${id}`, link: "definitions" },
        ),
    ),
    ...files.slice(0, MAX_SHOWN),
    isCut && warning(`There are more errors than these. ${SYNC} lists them all.`, { link: "definitions" }),
    firstWarning &&
      advice(`Warnings: ${warnings}. The first is at ${sentence(placed(firstWarning))} ${SYNC} lists them all.`),
  ].filter((finding) => typeof finding === "object");
  return findings.length > 0 ? findings : [ok(`Revision ${revision} is in force, and no error in a file is recorded.`)];
}
