import type { PageQuery } from "../../../operations/paging.ts";
import { listRepositories } from "../../../operations/repositories/list.ts";
import { type JsonOption, printPage, say, when } from "../../output.ts";
import { problemLine } from "../../problems.ts";
import { readStore } from "../../store.ts";

export function repositories(options: JsonOption & PageQuery): Promise<void> {
  return readStore(async (store) => {
    const page = await listRepositories(store, options);
    printPage(options, page, "No repositories. Name them in ACTIVITY_DEFINITION_REPOS, and sync.", {
      name: (one) => one.id,
      status: (one) => one.status,
      commit: (one) => one.commit?.slice(0, 12),
      synced: (one) => when(one.synced_at),
      from: (one) => `${one.url}#${one.branch ?? ""}:${one.folder}`,
    });
    const troubles = page.items.flatMap(({ id, error, failing_since, problems }) => [
      ...(error ? [`${id} cannot be read since ${when(failing_since)}: ${error}`] : []),
      ...problems.map(problemLine),
    ]);
    if (!options.json && troubles.length > 0) say(`\n${troubles.join("\n")}`);
  });
}
