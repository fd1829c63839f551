/** What a delivery is known by when its mapping has no `identity`. Stored ids are made here, so none may ever change. */
import { createHash, randomUUID } from "node:crypto";
import type { EventEnvelope } from "../event.ts";
import { digest, type Json } from "../json.ts";
import { parseTimestamp } from "./values.ts";

export type Identity = Pick<EventEnvelope, "id" | "aliases" | "activity" | "report">;

export interface ForgeDelivery {
  /** The JSON text that gives the id, and after it other texts of the same delivery. */
  texts: [Buffer | string, ...(Buffer | string)[]];
  /** See `giteaActivity`. */
  activity?: Json[];
  /** When that was done, if it can be done again and the payload says. */
  at?: string;
  /** It may be no more than an edit of something that was there before the first contact. */
  mayBeEdit?: boolean;
}

/** Two hooks, or a replay, send one event under several delivery ids. So a forge's event is known by its text. */
export function identifyDelivery(source: string, type: string, delivery: ForgeDelivery | null): Identity {
  if (!delivery) return { id: randomUUID() };
  const hash = (text: Buffer | string): string =>
    createHash("sha256").update(`${source}\n${type}\n`).update(text).digest("hex").slice(0, 32);
  const [first, ...others] = delivery.texts;
  return {
    id: hash(first),
    ...(others.length > 0 && { aliases: others.map(hash) }),
    ...(delivery.activity && { activity: { key: digest([type, delivery.activity]), at: delivery.at } }),
  };
}

/** For a forge's event with a declared identity. A delivery that was stored before its type had one is still known. */
export function withDeclaredId(id: string, byDelivery: Identity, { mayBeEdit }: ForgeDelivery): Identity {
  return { id, aliases: [byDelivery.id, ...(byDelivery.aliases ?? []), ...(mayBeEdit ? [editAlias(id)] : [])] };
}

/** Once this alias is stored, a delivery that may be an edit gives no event with this id. */
export function editAlias(id: string): string {
  return `${id}-edit`;
}

/** For one of the events that a mapping with `for_each` makes of a delivery. */
export function ofItem({ id, aliases, activity }: Identity, index: number): Identity {
  return {
    id: `${id}-${index}`,
    ...(aliases && { aliases: aliases.map((alias) => `${alias}-${index}`) }),
    ...(activity && { activity: { ...activity, key: `${activity.key}-${index}` } }),
  };
}

/** An App's hook gets what an organisation's gets, with `installation` added. */
export function identifyGitHub(_event: string, payload: Json, json: Buffer): ForgeDelivery {
  const { installation, ...others } = Object(payload);
  const common = Buffer.from(JSON.stringify(others));
  if (installation) return { texts: [common, json] };
  return { texts: common.equals(json) ? [json] : [json, common] };
}

export function identifyGitea(event: string, payload: Json, json: Buffer): ForgeDelivery {
  const activity = giteaActivity(event, payload);
  const { action, repository, issue, pull_request } = Object(payload);
  const canRecur = ["closed", "reopened", "label_updated"].includes(action) && !pull_request?.merged;
  return {
    texts: [json],
    activity: activity && [event, repository?.id, ...activity],
    at: canRecur ? parseTimestamp(String((issue ?? pull_request)?.updated_at))?.toISOString() : undefined,
    mayBeEdit: event === "release" && action === "updated",
  };
}

/**
 * What was done, by the facts that both a webhook and the API give exactly. Their times can differ by a second, so
 * closing an issue twice is the same activity, and the router counts. Nothing for what catch-up does not rebuild.
 */
function giteaActivity(event: string, payload: Json): Json[] | undefined {
  const { action, ref, ref_type, after, issue, comment, pull_request, release } = Object(payload);
  switch (action ? `${event} ${action}` : event) {
    case "repository created":
    case "repository deleted":
      return [action];
    case "push":
      return [ref, after];
    case "create":
    case "delete":
      return [ref_type, String(ref).replace(/^refs\/(heads|tags)\//, "")];
    case "issues opened":
      return [action, issue?.number, Date.parse(issue?.created_at)];
    case "issues closed":
    case "issues reopened":
      return [action, issue?.number];
    case "issues label_updated":
      return [
        action,
        issue?.number,
        [issue?.labels ?? []]
          .flat()
          .map((label) => Object(label).id)
          .sort(),
      ];
    case "issue_comment created":
      return [comment?.id];
    case "pull_request opened":
    case "pull_request closed":
    case "pull_request reopened":
      return [action, pull_request?.number, action === "closed" && pull_request?.merged === true];
    case "release published":
      return [release?.id];
    default:
      return undefined;
  }
}
