/** The attributes of event-types/github.push.md, written by hand as a peer's user would. */
export function pushAttributes({ ref, before, after, compare, repository, sender, commits, head_commit }) {
  const branch = ref.slice("refs/heads/".length);
  return {
    repo_full_name: repository.full_name,
    owner: repository.owner.login,
    private: repository.private,
    sender: sender.login,
    branch,
    on_default_branch: branch === repository.default_branch,
    before,
    after,
    pusher: sender.login,
    commits_count: commits.length,
    compare_url: compare,
    pushed_at: new Date(repository.pushed_at * 1000).toISOString(),
    head_message: head_commit.message,
    changed_files: [...new Set(commits.flatMap(({ added, modified, removed }) => [...added, ...modified, ...removed]))],
  };
}
