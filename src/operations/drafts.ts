/** Files that are not synced, read against the event types, the actions and the policy that are in force. */

import { refuse, UserError } from "../common/errors.ts";
import { OWN_SOURCE } from "../language/catalogue.ts";
import type { Problem } from "../language/problem.ts";
import { isRepositoryName, repositoryKey } from "../language/repositories.ts";
import { type Definitions, readGiven } from "../language/workspace.ts";
import type { StoredCatalogue } from "../store/catalogue.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { type DraftVocabulary, type GivenFile, withDraftVocabulary } from "./draft-vocabulary.ts";

export interface Submission extends DraftVocabulary {
  files: GivenFile[];
  /** The source that they belong to. By default it is found from `repository`, and else it is the operator's own. */
  source?: string;
  /** The address of the git repository that they are from. */
  repository?: string;
}

export interface CheckReport {
  /** What the files were checked as. */
  source: string;
  revision: number;
  problems: Problem[];
}

const MAX_FILES = 10_000;

export async function checkDrafts(store: CatalogueStore, submission: Submission): Promise<CheckReport> {
  const { source, catalogue, reading } = await readDrafts(store, submission);
  const taken = reading.files.flatMap(({ id, path, idLine }): Problem[] => {
    const stored = catalogue.definitions.get(id ?? "");
    if (!stored || stored.status === "inactive" || stored.source === source) return [];
    const message = `the id ${id} belongs to ${stored.file} in ${stored.source}; choose another, or give --source`;
    return [{ file: path, line: idLine, severity: "error", message }];
  });
  return { source, revision: catalogue.revision, problems: [...reading.problems, ...taken] };
}

export async function readDrafts(
  store: CatalogueStore,
  submission: Submission,
): Promise<{ source: string; catalogue: StoredCatalogue; reading: Definitions }> {
  const { event_types = [], actions = [] } = submission;
  if (submission.files.length + event_types.length + actions.length > MAX_FILES)
    refuse(`Give at most ${MAX_FILES} files at once.`);
  const inForce = await store.catalogues.latest();
  if (inForce.revision === 0) throw new UserError("Nothing has been synced yet. Run `activity-core sync`.");
  const name = await sourceOf(store, submission);
  // A sync takes only definitions from a git source.
  const { catalogue, problems } = withDraftVocabulary(inForce, isRepositoryName(name) ? {} : submission);
  const source = { name, prefix: isRepositoryName(name) ? name : undefined };
  const files = submission.files.map(({ path, content }) => ({
    source,
    path,
    file: path,
    content: Buffer.from(content),
  }));
  const reading = await readGiven(files, catalogue);
  return { source: name, catalogue, reading: { ...reading, problems: [...problems, ...reading.problems] } };
}

async function sourceOf(store: CatalogueStore, { source, repository }: Submission): Promise<string> {
  const repositories = await store.db.definitionRepo.findMany({
    select: { name: true, url: true },
    orderBy: { name: "asc" },
  });
  if (source === undefined) {
    const same = repositories.filter(({ url }) => repository && repositoryKey(url) === repositoryKey(repository));
    if (same.length < 2) return same[0]?.name ?? OWN_SOURCE;
    const names = same.map(({ name }) => name).join(", ");
    refuse(`This repository holds the sources ${names}. Say which with --source.`);
  }
  const known = new Set(await sourceNames(store));
  const found = [source, source.toLowerCase(), `./${source}`].find((name) => known.has(name));
  if (found) return found;
  refuse(`There is no source ${source}. The sources are ${[...known].join(", ")}.`);
}

/** Every source that a draft can be taken to belong to, the operator's own first. */
export async function sourceNames({ db, catalogues }: CatalogueStore): Promise<string[]> {
  const { definitions, policy } = await catalogues.latest();
  const repositories = await db.definitionRepo.findMany({ select: { name: true }, orderBy: { name: "asc" } });
  const names = new Set([
    OWN_SOURCE,
    ...repositories.map(({ name }) => name),
    ...Object.keys(policy?.sources ?? {}),
    ...[...definitions.values()].map((definition) => definition.source),
  ]);
  return [...names];
}
