/** The inputs of the issue steps, once their templates are filled in. */

/** What ISSUE_SINK calls a tracker. */
export type TrackerName = string;

export type IssueTarget = {
  /** Absent: the default tracker. The planner fills in the event's forge as `origin` on the step. */
  tracker?: TrackerName;
  /** `owner/name`. The planner fills in the event's when the rule names none. */
  repo: string;
};

/** The input of `issue.create`, and with a `key` of `issue.upsert`. */
export type TaskSpec = IssueTarget & TaskContent;

export type TaskContent = {
  title: string;
  body: string;
  labels: string[];
  assignees: string[];
  milestone?: string;
  /** A date, `YYYY-MM-DD`. */
  due?: string;
  key?: string;
  on_repeat?: "update" | "comment" | "ignore" | "replace" | "refresh";
  carry_over?: boolean;
  on_closed?: "new" | "reopen" | "ignore";
  /** A duration such as `24h`. */
  reopen_within?: string;
  /** Which cause is newer: a number, or a time as milliseconds since 1970. Present whenever `key` is. */
  order?: number;
  /** With `while`: the digest of the params that choose the rule's list, if any do. */
  list?: string;
};

/** The input of `issue.resolve`. */
export type ResolveSpec = IssueTarget & {
  key: string;
  order: number;
  comment?: string;
};
