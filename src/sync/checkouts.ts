/**
 * A file that a checkout lacks was deleted only if that checkout once had it. Otherwise the checkout is another
 * project, or is behind, and syncing it would switch off what somebody else has synced.
 */
import { hostname } from "node:os";
import { UserError } from "../common/errors.ts";
import { actionId, type OperatorAction } from "../language/actions/operator-action.ts";
import { realPath } from "../language/files/paths.ts";
import { isRepositoryName } from "../language/repositories.ts";
import type { Queries } from "../store/database.ts";
import type { Checkout, DefinitionRepo } from "../store/generated/client.ts";
import type { DefinitionSync } from "./definitions.ts";
import type { Revision } from "./revise.ts";

interface Contents {
  eventTypes?: Iterable<{ type: string }>;
  actions?: readonly OperatorAction[];
  definitions?: { id: string }[];
  repositories?: Pick<DefinitionRepo, "name" | "url" | "branch" | "folder">[];
}

/** What a checkout has, as far as this sync has read it. */
export interface CheckoutSync extends Contents {
  root: string;
  prune: boolean;
  renamed?: DefinitionSync["renamed"];
}

export class OtherCheckout extends UserError {}

const REMEMBERED = 50;
const NAMED = 5;

/** Call it once the revision has its changes. Throws OtherCheckout if they remove what the checkout never had. */
export async function recordCheckout(revision: Revision, sync: CheckoutSync): Promise<void> {
  const { tx } = revision;
  const [path, host] = [realPath(sync.root), hostname()];
  const { inForce, removed } = await effectsOf(revision, sync);
  const checkouts = await tx.checkout.findMany({ orderBy: { synced_at: "desc" } });
  const atPath = checkouts.find((one) => one.path === path);
  const isKnown = atPath?.host === host && (!sync.definitions || atPath.entries.some(isDefinition));
  const had = new Set(
    isKnown ? atPath.entries : inheritance(sync, inForce, checkouts.length === 0 ? inForce : atPath?.entries),
  );
  const foreign = [...removed].filter((entry) => !had.has(entry));
  if (foreign.length > 0 && !sync.prune) throw new OtherCheckout(refusal(foreign, checkouts), "conflict");

  // What it had before and has not read this time, such as a broken file, stays on its record.
  const entries = [...new Set([...entriesOf(sync), ...inForce.filter((one) => had.has(one) && !removed.has(one))])];
  const forgotten = [path, ...checkouts.slice(REMEMBERED).map((one) => one.path)];
  await tx.checkout.deleteMany({ where: { path: { in: forgotten } } });
  await tx.checkout.create({ data: { path, host, entries, synced_at: new Date() } });
}

/** Whether the latest sync was of this folder, on this machine. */
export async function isLastCheckout(db: Queries, root: string): Promise<boolean> {
  const last = await db.checkout.findFirst({ select: { path: true, host: true }, orderBy: { synced_at: "desc" } });
  return last?.path === realPath(root) && last.host === hostname();
}

const isDefinition = (entry: string): boolean => entry.startsWith("definition ");

/**
 * The entries that a checkout which is not on record may remove. A new container, a moved folder or the next release's
 * folder counts as the same project if it has more than half of the definitions in force. `earlier` is what was last
 * synced from its path, or all that is in force if no checkout is on record. With `earlier`, exactly half is enough.
 */
function inheritance({ definitions, renamed = [] }: CheckoutSync, inForce: string[], earlier?: string[]): string[] {
  const wanted = inForce.filter(isDefinition);
  if (!definitions || wanted.length === 0) return earlier?.filter((entry) => !isDefinition(entry)) ?? [];
  // Another project may have a definition that happens to do the same as one of ours.
  const formers = renamed.filter(({ stated }) => stated || earlier).map(({ from }) => ({ id: from }));
  const present = new Set(entriesOf({ definitions: [...definitions, ...formers] }));
  const share = wanted.filter((entry) => present.has(entry)).length / wanted.length;
  return share > 0.5 || (earlier && share === 0.5) ? inForce : [];
}

function entriesOf({ eventTypes = [], actions = [], definitions = [], repositories = [] }: Contents): string[] {
  return [
    ...definitions.map(({ id }) => `definition ${id}`),
    ...actions.map((action) => `action ${actionId(action)}`),
    ...[...eventTypes].map(({ type }) => `event type ${type}`),
    ...repositories.map(({ name, url, branch, folder }) => `repository ${name}=${url}#${branch ?? ""}:${folder}`),
  ];
}

async function effectsOf({ tx, before, changes }: Revision, { repositories: listed = [], renamed = [] }: CheckoutSync) {
  const definitions = [...before.definitions.values()].filter(
    ({ status, source }) => status !== "inactive" && !isRepositoryName(source),
  );
  const repositories = await tx.definitionRepo.findMany();
  const relisted = repositories.filter(({ name }) => listed.some((one) => one.name === name));
  const locations = entriesOf({ repositories: listed });
  const removed = new Set([
    ...changes
      .filter(({ change }) => change === "deactivated" || change === "removed")
      .map(({ kind, name }) => `${kind.replace("_", " ")} ${name}`),
    ...entriesOf({ repositories: relisted }).filter((entry) => !locations.includes(entry)),
  ]);
  for (const { from, stated } of renamed) if (stated) removed.delete(`definition ${from}`);
  const eventTypes = before.eventTypes.values();
  return { inForce: entriesOf({ eventTypes, actions: before.actions, definitions, repositories }), removed };
}

function refusal(foreign: string[], checkouts: Checkout[]): string {
  const more = foreign.length > NAMED ? ` and ${foreign.length - NAMED} more` : "";
  const from = checkouts.find(({ entries }) => entries.includes(foreign[0] ?? ""));
  const origin = from ? `${from.path} on ${from.host}` : "elsewhere";
  return (
    `nothing is synced, because this folder lacks what was synced from ${origin}: ` +
    `${foreign.slice(0, NAMED).join(", ")}${more}; bring it up to date, or sync with --prune to take that out of force`
  );
}
