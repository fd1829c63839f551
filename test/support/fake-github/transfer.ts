/** What happens on GitHub when a person transfers an issue. */
import { webhookPayload } from "./description.ts";
import { showIssue, showRepository } from "./shapes.ts";
import type { FakeIssue, FakeRepo, GitHubState } from "./state.ts";

/**
 * The issue gets a new id and the next number in `to`, and keeps its text, author, comments and the labels that exist
 * there. Its old address redirects. The two deliveries go to the hooks that cover each repository, and are returned
 * for a test that would rather send them itself.
 */
export async function transferIssue(state: GitHubState, from: FakeRepo, old: FakeIssue, to: FakeRepo, sender = "ana") {
  const { id: _id, number: _number, ...kept } = structuredClone(old);
  const labels = old.labels.filter((name) => to.labels.includes(name));
  const issue = state.addIssue(to, { ...kept, labels, milestone: null, updated_at: state.now() });
  const [old_issue, old_repository] = [showIssue(from, old), showRepository(from)];
  const [new_issue, new_repository] = [showIssue(to, issue), showRepository(to)];
  Object.assign(old, { deleted: true, comments: [], moved_to: { repo: to, number: issue.number } });

  const payload = (action: string, fields: object) =>
    webhookPayload(`issues-${action}`, { action, ...fields, sender: { login: sender } });
  const transferred = payload("transferred", {
    ...{ issue: old_issue, repository: old_repository },
    changes: { new_issue, new_repository },
  });
  const opened = payload("opened", {
    ...{ issue: new_issue, repository: new_repository },
    changes: { old_issue, old_repository },
  });
  await state.announce(from, "issues", transferred);
  await state.announce(to, "issues", opened);
  return { issue, transferred, opened };
}
