import type { ActionSignature } from "../action.ts";
import type { Vocabulary } from "../catalogue.ts";
import { BUILTIN_ACTIONS } from "./builtin.ts";

export function allActions(vocabulary: Pick<Vocabulary, "actions">): ActionSignature[] {
  return [...BUILTIN_ACTIONS, ...vocabulary.actions];
}

/** The pinned version. Without one, the newest that is published, or failing that the newest. */
export function findAction(
  name: string,
  version: number | null,
  vocabulary: Pick<Vocabulary, "actions">,
): ActionSignature | undefined {
  const versions = allActions(vocabulary)
    .filter((action) => action.name === name && (version === null || action.version === version))
    .sort((a, b) => b.version - a.version);
  return versions.find((action) => action.status === "published") ?? versions[0];
}
