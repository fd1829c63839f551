/**
 * A definition's id is by default its file's name, and its issues' keys belong to that id. So a file that is renamed without
 * `renamed_from` would open each of its keyed issues a second time.
 */

import { actionNamed } from "../actions/registry.ts";
import { append } from "../common/group-by.ts";
import { canonicalJson } from "../common/json.ts";
import { memoizeWeakly } from "../common/memoize.ts";
import type { ActivityDefinition } from "../language/definition.ts";
import type { DefinitionFile } from "../language/definitions/parse.ts";
import { cleanJson } from "../language/events/values.ts";
import type { Problem } from "../language/problem.ts";
import type { StoredDefinition } from "../store/catalogue.ts";
import type { Queries } from "../store/database.ts";
import type { Revision } from "./revise.ts";

interface Renames {
  /** By a definition's id, the ids that it had without saying so. */
  recognised: Map<string, string[]>;
  /** Files that may be renamed ones. They are not stored until they say, and the old definition stays as it is. */
  unsure: { id: string; old: string; problem: Problem }[];
}

/** `files` are about to be stored. `gone` lose their file in this sync, and `earlier` lost it before. */
export async function findRenames(
  { tx, before }: Revision,
  files: DefinitionFile[],
  { gone, earlier }: { gone: StoredDefinition[]; earlier: StoredDefinition[] },
): Promise<Renames> {
  const renames: Renames = { recognised: new Map(), unsure: [] };
  const present = files.flatMap((file) => (file.definition ? [{ ...file, definition: file.definition }] : []));
  const isNew = ({ definition }: { definition: ActivityDefinition }): boolean =>
    (before.definitions.get(definition.id)?.status ?? "inactive") === "inactive";
  const newcomers = present.filter(isNew);
  if (gone.length + newcomers.length === 0) return renames;

  const naming = indexBy(present, ({ definition }) => definition.renamed_from);
  const orphans = [...gone, ...earlier].filter(
    ({ id, source }) => !naming(id).some(({ definition }) => definition.source === source),
  );
  const withIssues = await lineagesWithOpenKeys(tx, orphans);
  const candidates = orphans.filter(({ status, lineage }) => status !== "inactive" || withIssues.has(lineage));
  if (candidates.length === 0) return renames;
  const copiesOf = indexBy(present, ({ definition }) => [behaviourOf(definition)]);
  const withKey = indexBy(newcomers, ({ definition }) => keysOf(definition));

  for (const old of candidates) {
    const [isGoingNow, hasIssues] = [old.status !== "inactive", withIssues.has(old.lineage)];
    const alike = copiesOf(behaviourOf(old));
    // The copy may have been synced before its original was deleted. Then it has no issues of its own yet.
    const synced = alike.flatMap((file) => (isNew(file) ? [] : (before.definitions.get(file.definition.id) ?? [])));
    const mayInherit = old.status === "active" && hasIssues ? synced : [];
    const busy = await lineagesWithOpenKeys(tx, mayInherit);
    const idle = mayInherit.filter(({ lineage }) => !busy.has(lineage)).map(({ id }) => id);
    const copies = alike.filter((file) => isNew(file) || idle.includes(file.definition.id));
    const heirs = copies.length > 1 ? copies.filter((file) => !file.claimsToBeNew) : copies;
    const [heir, ...rivals] = heirs.map(({ definition }) => definition.id);
    if (heir && rivals.length === 0) {
      append(renames.recognised, heir, old.id);
    } else if (hasIssues) {
      for (const file of new Set(keysOf(old).flatMap(withKey))) {
        if (file.claimsToBeNew || !(isGoingNow || shareATrigger(old, file.definition))) continue;
        renames.unsure.push({ id: file.definition.id, old: old.id, problem: question(file, file.definition, old) });
      }
    }
  }
  // What is known to be one definition's successor is not taken for another's.
  return { ...renames, unsure: renames.unsure.filter(({ id }) => !renames.recognised.has(id)) };
}

function question(file: DefinitionFile, definition: ActivityDefinition, old: StoredDefinition): Problem {
  const prefix = file.source.prefix ? `${file.source.prefix}.` : "";
  const ids = [...definition.renamed_from, old.id].map((id) => id.slice(prefix.length));
  // YAML would read some ids as numbers, or as true.
  const list = ids.map((id) => (/^(?!(true|false|null)$)[a-z]/i.test(id) ? id : `"${id}"`)).join(", ");
  const cure =
    old.source === definition.source
      ? `to keep them, put "renamed_from: [${list}]" in the frontmatter, or "renamed_from: []" if this is another definition`
      : `issues do not pass from ${old.source} to another source, so close them and sync again, ` +
        'or put "renamed_from: []" in the frontmatter to start afresh';
  const message = `this has the same "key" as ${old.id}, which is gone and has open issues that it would open again; ${cure}`;
  return { file: file.path, line: file.idLine, severity: "error", message };
}

/** All that decides what a definition does, and its source: the issues of one source never pass to another. */
const behaviourOf = memoizeWeakly((definition: ActivityDefinition): string => {
  const { source, timezone, triggers, params, context_sources, rules, instructions } = definition;
  const parts = [...rules, ...instructions].map((part) => ({ ...part, line: 0 }));
  return canonicalJson(cleanJson({ source, timezone, triggers, params, context_sources, parts }));
});

function keysOf({ rules }: ActivityDefinition): string[] {
  return rules
    .flatMap(({ steps }) => steps.filter(({ action }) => actionNamed(action).key === "opens"))
    .map((step) => String(step.with.key).replace(/\s/g, ""));
}

function shareATrigger(...[one, other]: [ActivityDefinition, ActivityDefinition]): boolean {
  const causesOf = ({ triggers }: ActivityDefinition): string[] =>
    triggers.flatMap((trigger) => {
      if (trigger.type === "event") return trigger.event_types;
      return trigger.type === "manual" ? "manual" : "schedule";
    });
  return causesOf(one).some((cause) => causesOf(other).includes(cause));
}

/** Also those whose keyed issue is still to be written, by a run under way. */
async function lineagesWithOpenKeys(tx: Queries, definitions: StoredDefinition[]): Promise<Set<string>> {
  const keyed = definitions.filter((definition) => keysOf(definition).length > 0).map(({ lineage }) => lineage);
  if (keyed.length === 0) return new Set();
  const rows = await tx.$queryRaw<{ name: string }[]>`
    SELECT name FROM unnest(${keyed}::text[]) AS name
    WHERE EXISTS (SELECT FROM task_spawn_log WHERE lineage = name AND key_id IS NOT NULL AND issue_state = 'open')
       OR EXISTS (SELECT FROM activity_runs WHERE lineage = name AND status <> 'completed' AND finished_at IS NULL)`;
  return new Set(rows.map(({ name }) => name));
}

function indexBy<Item>(items: Item[], keysOfItem: (item: Item) => string[]): (key: string) => Item[] {
  const index = new Map<string, Item[]>();
  for (const item of items) for (const key of keysOfItem(item)) append(index, key, item);
  return (key) => index.get(key) ?? [];
}
