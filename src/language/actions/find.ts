import type { ActionSignature } from "../../actions/action.ts";
import { BUILTIN_ACTIONS } from "../../actions/registry.ts";
import type { Vocabulary } from "../catalogue.ts";

export function allActions(vocabulary: Pick<Vocabulary, "actions">): ActionSignature[] {
  return [...BUILTIN_ACTIONS, ...vocabulary.actions];
}

/** The newest published version of each. */
export function usableActions(vocabulary: Pick<Vocabulary, "actions">): ActionSignature[] {
  const published = allActions(vocabulary).filter(({ status }) => status === "published");
  return published.filter((action) => findVersion(published, action.name, null) === action);
}

/** Takes `name@2` apart. */
export function readReference(text: string): { name: string; version: number | null } {
  const [, name = text, pinned] = /^(.*)@([1-9]\d{0,8})$/.exec(text) ?? [];
  return { name, version: pinned ? Number(pinned) : null };
}

/** The pinned version. Without one, the newest that is published, or failing that the newest. */
export function findVersion<Action extends ActionSignature>(
  actions: readonly Action[],
  name: string,
  version: number | null,
): Action | undefined {
  const versions = actions
    .filter((action) => action.name === name && (version === null || action.version === version))
    .sort((a, b) => b.version - a.version);
  return versions.find((action) => action.status === "published") ?? versions[0];
}

export function findAction(
  name: string,
  version: number | null,
  vocabulary: Pick<Vocabulary, "actions">,
): ActionSignature | undefined {
  return findVersion(allActions(vocabulary), name, version);
}
