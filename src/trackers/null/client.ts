import { advice } from "../../common/finding.ts";
import type { TrackerClient } from "../client.ts";
import type { Tracker } from "../kind.ts";
import { blankIssue, type IssueSink } from "../sink.ts";

const ONLY_RECORDED = "Tasks for it are only recorded. Set ISSUE_SINK and a tracker's token to open issues.";

/** Accepts every write and keeps nothing: tasks are only recorded in the ledger. */
export function createClient({ name }: Tracker): TrackerClient {
  const sink: IssueSink = {
    name,
    limits: { title: 255, body: 65_536 },
    settleMs: 0,
    writeGapMs: 0,
    account: async () => "",
    createIssue: async (repo) => ({ issue: blankIssue({ repo, number: 0 }), warnings: [] }),
    findIssues: async () => [],
    getIssue: async (ref) => blankIssue(ref),
    updateIssue: async (ref) => ({ issue: blankIssue(ref), warnings: [] }),
    reviews: {
      read: async (ref) => ({ pull: blankIssue(ref), requested: [], reviewed: [] }),
      request: async () => {},
      withdraw: async () => {},
    },
    createComment: async () => ({ id: 0, url: "" }),
    findComments: async () => [],
    deleteComment: async () => {},
    link: async () => {},
    unlink: async () => {},
  };
  return { sink, diagnose: async () => [advice(ONLY_RECORDED)] };
}
