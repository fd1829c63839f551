import type { Issue, IssueRef, IssueSink } from "../sink.ts";

/** Accepts every write and keeps nothing: tasks are only recorded in the ledger. */
export function createNullSink(): IssueSink {
  return {
    name: "null",
    limits: { title: 255, body: 65_536 },
    settleMs: 0,
    writeGapMs: 0,
    account: async () => "",
    createIssue: async (repo) => ({ issue: blankIssue({ repo, number: 0 }), losses: [] }),
    findIssues: async () => [],
    getIssue: async (ref) => blankIssue(ref),
    updateIssue: async (ref) => ({ issue: blankIssue(ref), losses: [] }),
    createComment: async () => ({ id: 0, url: "" }),
    findComments: async () => [],
    deleteComment: async () => {},
    link: async () => {},
    unlink: async () => {},
  };
}

function blankIssue(ref: IssueRef): Issue {
  return {
    ...ref,
    url: "",
    title: "",
    body: "",
    state: null,
    author: "",
    labels: [],
    assignees: [],
    milestone: null,
    due: null,
    created_at: "",
    updated_at: "",
  };
}
