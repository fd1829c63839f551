/** What a delivery of Gitea's is known by. Stored ids are made of this, so none of it may change. */
import type { Json } from "../../common/json.ts";
import type { ForgeDelivery } from "../../language/events/identity.ts";
import { parseTimestamp } from "../../language/events/values.ts";
import { publishedOnce } from "../forges/events.ts";

const RECURRING = ["closed", "reopened", "edited", "synchronized", "reviewed"];

export function identify(event: string, payload: Json, json: Buffer): ForgeDelivery {
  const activity = activityOf(event, payload);
  const { action, repository, issue, pull_request } = Object(payload);
  const canRecur = RECURRING.includes(action) && !pull_request?.merged;
  return {
    texts: [json],
    activity: activity && [event, repository?.id, ...activity],
    at: canRecur ? parseTimestamp(String((issue ?? pull_request)?.updated_at))?.toISOString() : undefined,
    once: publishedOnce("gitea.release.published", event, payload),
  };
}

/**
 * What was done, by the facts that both a webhook and the API give exactly. Their times can differ by a second, so
 * closing an issue twice is the same activity, and the router counts. Nothing for what catch-up does not rebuild.
 */
function activityOf(event: string, payload: Json): Json[] | undefined {
  const { action, ref, ref_type, after, issue, comment, pull_request, release } = Object(payload);
  const { change, move, changes, sender } = Object(payload);
  // Only what is rebuilt has one of these, with the id of its entry in a timeline or a feed.
  if (change || move) return [action, (change ?? move).id];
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
    case "issues edited":
    case "pull_request edited": {
      const { number, title } = Object(issue ?? pull_request);
      if (changes?.title) return [action, number, changes.title.from, title];
      // Gitea's API gives the new base branch in place of the old one.
      return changes?.ref ? [action, number] : undefined;
    }
    // A webhook has the commit that the branch was at when it was made, which may be that of a later push.
    case "pull_request synchronized":
      return [action, pull_request?.number];
    case "pull_request_approved reviewed":
    case "pull_request_rejected reviewed":
    case "pull_request_comment reviewed":
      return [pull_request?.number, sender?.id];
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
