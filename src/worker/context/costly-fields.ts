/** Fetches the fields of issues and pull requests that their lists do not give. */

import pLimit from "p-limit";
import type { IssueItem } from "../../context/descriptor.ts";
import { PULL_FIELDS } from "../../context/items.ts";
import type { Forge, ListedIssue, PullDetails } from "../../trackers/forge.ts";
import { markedWrites } from "../../trackers/ledger/marker.ts";
import { isRefusal } from "../../trackers/refusals.ts";
import type { Call } from "../../trackers/sink.ts";
import { sameName } from "../../trackers/warnings.ts";

const ITEMS_AT_ONCE = 4;

/** Of these ids in markers, the ones that the ledger has as writes of the definition that reads. */
export type OwnWrites = (ids: string[]) => Promise<string[]>;

/** The issues with those of the costly `fields` that they lack. One that has been deleted meanwhile is left out. */
export async function withCostlyFields(
  fields: string[],
  ownWrites: OwnWrites,
  issues: ListedIssue[],
  forge: Forge,
  call: Call,
): Promise<IssueItem[]> {
  // Only a list of one repository leaves this open.
  const unknown = fields.includes("private") && issues.find((issue) => issue.private === undefined);
  const privacy = unknown && { private: (await forge.getRepository(unknown.repo, call)).private };

  async function complete(issue: ListedIssue): Promise<IssueItem> {
    const lacking = PULL_FIELDS.filter((field) => fields.includes(field) && issue[field] === undefined);
    const whole = { ...issue, ...(lacking.length > 0 && (await forge.pullDetails(issue, lacking, call))) };
    return {
      ...whole,
      ...privacy,
      state: issue.state ?? "open",
      body: fields.includes("body") ? issue.body : "",
      replied: fields.includes("replied") && (await hasReply(whole, ownWrites, forge, call)),
    };
  }

  const inTurn = pLimit(ITEMS_AT_ONCE);
  const items = inTurn.map(issues, (issue) =>
    complete(issue).catch(async (error: unknown) => {
      if (isRefusal(error) && (await forge.getIssue(issue, call)) === null) return [];
      throw error;
    }),
  );
  return (await items.finally(inTurn.clearQueue)).flat();
}

/**
 * A comment is ours by its account and its marker: a person may use that account too, and a quote copies the marker.
 * What another definition writes after a reply does not hide that reply from the definition that had asked for it.
 */
async function hasReply(issue: ListedIssue, ownWrites: OwnWrites, forge: Forge, call: Call): Promise<boolean> {
  const [account, comments] = [await forge.account(call), await forge.listComments(issue, call)];
  const writes = comments.map(({ author, body }) => (sameName(author, account) ? markedWrites(body) : []));
  const own = writes.flat().length > 1 ? await ownWrites(writes.flat()) : [];
  const last = writes.findLastIndex((ids) => ids.some((id) => own.length === 0 || own.includes(id)));
  const ours = comments[last];
  if (!ours) return false;
  if (writes.slice(last).some((ids) => ids.length === 0)) return true;
  if (!issue.is_pull_request) return false;
  const { reviews = [] }: Partial<PullDetails> = issue.reviews
    ? issue
    : await forge.pullDetails(issue, ["reviews"], call);
  return reviews.some(({ submitted_at }) => Date.parse(submitted_at) >= Date.parse(ours.created_at));
}
