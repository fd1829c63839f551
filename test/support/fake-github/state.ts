/** What the fake GitHub holds. Tests read and change it directly. */
import { createHash, createHmac, randomUUID } from "node:crypto";

export interface FakeIssue {
  id: number;
  number: number;
  title: string;
  body: string | null;
  state: "open" | "closed";
  state_reason: string | null;
  author: string;
  labels: string[];
  assignees: string[];
  milestone: number | null;
  pull: boolean;
  draft?: boolean;
  /** The commit that a pull request is at. Its base is `main`. */
  head?: string;
  /** What the search still takes these fields to be. */
  indexed?: Partial<FakeIssue>;
  /** Logins and slugs. Whoever sends a review leaves the list. */
  requested_reviewers: string[];
  requested_teams: string[];
  reviews: { author: string; state: string; submitted_at?: string }[];
  /** Also true once it has been transferred. */
  deleted: boolean;
  moved_to?: { repo: FakeRepo; number: number };
  created_at: string;
  updated_at: string;
  comments: { id: number; body: string; author: string; updated_at: string }[];
  /** Ids of issues. */
  blocked_by: number[];
  sub_issues: number[];
}

export interface FakeCommit {
  sha: string;
  parents: FakeCommit[];
  /** The content of each path. */
  files: Record<string, string>;
}

export interface FakeRepo {
  id: number;
  full_name: string;
  former_names: string[];
  private: boolean;
  /** From our account, which gets 404 for it. */
  hidden?: boolean;
  archived: boolean;
  has_issues: boolean;
  /** Without it, labels, assignees and milestones are dropped in silence. */
  can_push: boolean;
  /** The role of each account that exists. */
  roles?: Record<string, string>;
  topics: string[];
  assignable: string[];
  /** The slugs of those that have access. */
  teams: string[];
  labels: string[];
  /** Titles. A milestone's number is its place here, from 1. */
  milestones: string[];
  issues: FakeIssue[];
  commits: FakeCommit[];
  branches: Record<string, FakeCommit>;
}

/** An App's own hook has the path `/app`. */
type FakeHook = { id: number; path: string; active: boolean; events: string[]; config: any; deliveries: any[] };

export type GitHubState = ReturnType<typeof createState>;

export function createState() {
  let lastId = 1000;
  const state = {
    /** The account behind the token. Every other owner is an organisation. */
    user: "activity-bot",
    /** The owners that have installed the App. */
    installations: ["acme"],
    /** Installation tokens, each with its owner. Clear it to revoke them. */
    appTokens: new Map<string, string>(),
    scopes: "repo, admin:org_hook",
    /** Requests left in this hour. */
    remaining: 5000,
    /** Issues and comments that may still be made before the secondary limit. */
    creationsLeft: Number.POSITIVE_INFINITY,
    /** Searches left in this minute, which here ends as soon as one has been refused. */
    searchesLeft: Number.POSITIVE_INFINITY,
    /** The most entries that a recursive tree lists. */
    treeLimit: 100_000,
    /** Enterprise Server 3.19 has only the first, and older ones have neither. */
    links: ["blocked_by", "sub_issues"],
    /** How far this server's clock is ahead. */
    skewMs: 0,
    repos: [] as FakeRepo[],
    hooks: [] as FakeHook[],

    nextId: () => ++lastId,
    now: () => new Date(Date.now() + state.skewMs).toISOString().replace(/\.\d+/, ""),

    /** Makes one attempt at a delivery, and gives the record of it. */
    async deliver(hook: FakeHook, event: string, body: string, guid: string = randomUUID()) {
      const signature = createHmac("sha256", hook.config.secret ?? "")
        .update(body)
        .digest("hex");
      const headers = {
        "content-type": "application/json",
        "x-github-event": event,
        "x-github-delivery": guid,
        "x-hub-signature-256": `sha256=${signature}`,
      };
      const response = await fetch(hook.config.url, { method: "POST", headers, body }).catch(() => null);
      const answered = response?.ok ? "OK" : `Invalid HTTP Response: ${response?.status}`;
      const attempt = {
        ...{ id: String(2n ** 62n + BigInt(state.nextId())), guid, event, body, delivered_at: state.now() },
        ...{ status: response ? answered : "failed to connect to host", status_code: response?.status ?? 502 },
      };
      hook.deliveries.unshift(attempt);
      return attempt;
    },

    /** Delivers an event to each hook that covers the repository. Only the App's gets `installation`. */
    async announce(repo: FakeRepo, event: string, payload: object) {
      const [owner] = repo.full_name.split("/");
      const id = state.installations.indexOf(owner) + 1;
      const paths = [`/orgs/${owner}`, `/repos/${repo.full_name}`, ...(id > 0 ? ["/app"] : [])];
      const hooks = state.hooks.filter(
        (hook) => hook.active && paths.includes(hook.path) && hook.events.includes(event),
      );
      const guid = randomUUID();
      const attempts = [];
      for (const hook of hooks) {
        const installation = hook.path === "/app" ? { id, node_id: btoa(`Installation${id}`) } : undefined;
        attempts.push(await state.deliver(hook, event, JSON.stringify({ ...payload, installation }), guid));
      }
      return attempts;
    },

    addRepo(full_name: string, fields: Partial<FakeRepo> = {}): FakeRepo {
      const lists = { former_names: [], topics: [], teams: [], labels: [], milestones: [], issues: [], commits: [] };
      const flags = { private: false, archived: false, has_issues: true, can_push: true };
      const repo = {
        id: state.nextId(),
        full_name,
        assignable: [state.user],
        branches: {},
        ...lists,
        ...flags,
        ...fields,
      };
      state.repos.push(repo);
      return repo;
    },

    repo(name: string): FakeRepo {
      const repo = state.repos.find(({ full_name }) => full_name === name);
      if (!repo) throw new Error(`The fake GitHub has no ${name}`);
      return repo;
    },

    rename(from: string, to: string) {
      const repo = state.repo(from);
      repo.former_names.push(from);
      repo.full_name = to;
    },

    addIssue(repo: FakeRepo, fields: Partial<FakeIssue>): FakeIssue {
      const issue: FakeIssue = {
        id: state.nextId(),
        number: repo.issues.length + 1,
        title: "",
        body: null,
        state: "open",
        state_reason: null,
        author: state.user,
        labels: [],
        assignees: [],
        milestone: null,
        pull: false,
        requested_reviewers: [],
        requested_teams: [],
        reviews: [],
        deleted: false,
        created_at: state.now(),
        updated_at: state.now(),
        comments: [],
        blocked_by: [],
        sub_issues: [],
        ...fields,
      };
      repo.issues.push(issue);
      return issue;
    },

    /** Commits on `branch`, on top of the branch `from`. Null removes a file. Returns the commit's id. */
    commit(name: string, changes: Record<string, string | null>, branch = "main", from = branch, merged?: string) {
      const repo = state.repo(name);
      const parents = [repo.branches[from], repo.branches[merged]].filter(Boolean);
      const files = Object.entries({ ...parents[0]?.files, ...parents[1]?.files, ...changes });
      const commit = {
        sha: createHash("sha1").update(String(state.nextId())).digest("hex"),
        parents,
        files: Object.fromEntries(files.filter(([, content]) => content !== null)),
      };
      repo.commits.push(commit);
      repo.branches[branch] = commit;
      return commit.sha;
    },
  };
  return state;
}
