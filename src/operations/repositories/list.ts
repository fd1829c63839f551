import type { Problem } from "../../language/problem.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { limitOf, mapPage, type Page, type PageQuery, pageOf } from "../paging.ts";

export interface RepositoryItem {
  /** Its name in ACTIVITY_DEFINITION_REPOS. */
  id: string;
  /** `broken`: some file has an error. `pending`: it has not been fetched yet. */
  status: "synced" | "broken" | "unreachable" | "pending";
  url: string;
  /** Null for the default branch. */
  branch: string | null;
  folder: string;
  commit: string | null;
  /** When the branch was last seen to be at that commit. */
  synced_at: string | null;
  /** Why it cannot be read. */
  error: string | null;
  failing_since: string | null;
  /** The first 100, errors first. */
  problems: Problem[];
}

export async function listRepositories({ db }: CatalogueStore, query: PageQuery = {}): Promise<Page<RepositoryItem>> {
  const rows = await db.definitionRepo.findMany({
    where: { name: { gt: query.cursor } },
    omit: { alerts: true },
    orderBy: { name: "asc" },
    take: limitOf(query) + 1,
  });
  return mapPage(pageOf(rows, query, "name"), ({ name, url, branch, folder, commit, error, ...row }) => {
    const problems = row.problems as unknown as Problem[];
    const read = problems[0]?.severity === "error" ? "broken" : "synced";
    const status = error ? "unreachable" : commit ? read : "pending";
    const synced_at = row.checked_at?.toISOString() ?? null;
    const failing_since = row.failing_since?.toISOString() ?? null;
    return { id: name, status, url, branch, folder, commit, synced_at, error, failing_since, problems };
  });
}
