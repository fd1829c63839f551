/** What a webhook has to subscribe to. Gitea sends several subscriptions under one value of its event header. */

const TOPICS: [name: RegExp, topic: string][] = [
  [/labeled$/, "label"],
  [/assigned$/, "assign"],
  [/milestoned$/, "milestone"],
  [/\.review_request/, "review_request"],
  [/\.reviewed$/, "review"],
  [/\.synchronized$/, "sync"],
];

/** For an event type about an issue or a pull request whose subscriptions are not named like its header. */
export function subscriptionsOf(type: string): string[] | undefined {
  if (type.startsWith("gitea.issue.comment")) return ["issue_comment", "pull_request_comment"];
  const family = /^gitea\.(issue|pull_request)\./.exec(type)?.[1];
  const topic = TOPICS.find(([name]) => name.test(type))?.[1];
  return family && topic ? [`${family}_${topic}`] : undefined;
}

export function isOfWorkflows(event: string): boolean {
  return /^(workflow_run|action_run_\w+)$/.test(event);
}

/** `events` are a hook's. Forgejo lists reviews by their verdicts, and has its own names for workflows. */
export function subscribes(events: string[], subscription: string): boolean {
  if (isOfWorkflows(subscription)) return events.some(isOfWorkflows);
  const plain = (name: string): string => name.replace(/_(review_comment|(review_)?(approved|rejected))$/, "_review");
  return events.some((event) => plain(event) === plain(subscription));
}
