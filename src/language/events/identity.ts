/** What a delivery is known by when its mapping has no `identity`. Stored ids are made here, so none may ever change. */
import { createHash, randomUUID } from "node:crypto";
import type { EventEnvelope } from "../event.ts";
import { digest, type Json } from "../json.ts";
import { parseTimestamp } from "./values.ts";

export type Identity = Pick<EventEnvelope, "id" | "aliases" | "activity" | "report">;

interface ReleaseReport {
  /** The same for each delivery about the release, until a pre-release is promoted. */
  identity: Json[];
  /** The action is `published`. Any other only shows that the release is public by now. */
  isAnnouncement: boolean;
}

export interface ForgeDelivery {
  /** The JSON text that gives the id, and after it other texts of the same delivery. */
  texts: [Buffer | string, ...(Buffer | string)[]];
  /** See `giteaActivity`. */
  activity?: Json[];
  /** When that was done, if it can be done again and the payload says. */
  at?: string;
  release?: ReleaseReport;
}

/** Two hooks, or a replay, send one event under several delivery ids. So a forge's event is known by its text. */
export function identifyDelivery(source: string, type: string, delivery: ForgeDelivery | null): Identity {
  if (!delivery) return { id: randomUUID() };
  const hash = (text: Buffer | string): string =>
    createHash("sha256").update(`${source}\n${type}\n`).update(text).digest("hex").slice(0, 32);
  const { texts, activity, at, release } = delivery;
  const [first, ...others] = texts;
  const byText = { id: hash(first), ...(others.length > 0 && { aliases: others.map(hash) }) };
  if (release && type === `${source}.release.published`) {
    const key = digest([type, release.identity]);
    if (release.isAnnouncement) return { ...byText, activity: { key, once: true } };
    return { id: key, aliases: [editAlias(key)], activity: { key, once: true } };
  }
  return activity ? { ...byText, activity: { key: digest([type, activity]), at } } : byText;
}

/** Once this alias is stored, an edit of the release gives no event, although its announcement still does. */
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
export function identifyGitHub(event: string, payload: Json, json: Buffer): ForgeDelivery {
  const { installation, ...others } = Object(payload);
  const common = Buffer.from(JSON.stringify(others));
  const release = releaseReport(event, payload);
  if (installation) return { texts: [common, json], release };
  return { texts: common.equals(json) ? [json] : [json, common], release };
}

function releaseReport(event: string, payload: Json): ReleaseReport | undefined {
  if (event !== "release") return undefined;
  const { action, repository, release } = Object(payload);
  const identity = [repository?.id, release?.id, release?.tag_name, release?.prerelease === true];
  return { identity, isAnnouncement: action === "published" };
}

export function identifyGitea(event: string, payload: Json, json: Buffer): ForgeDelivery {
  const activity = giteaActivity(event, payload);
  const { action, repository, issue, pull_request } = Object(payload);
  const canRecur = ["closed", "reopened", "label_updated"].includes(action) && !pull_request?.merged;
  return {
    texts: [json],
    activity: activity && [event, repository?.id, ...activity],
    at: canRecur ? parseTimestamp(String((issue ?? pull_request)?.updated_at))?.toISOString() : undefined,
    release: releaseReport(event, payload),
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
