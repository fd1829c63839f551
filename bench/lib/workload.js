// The job that every side does: definition N opens a task for a push to main in acme/appN.
import { createHash, createHmac, randomUUID } from "node:crypto";

export const SECRET = "bench-secret";
export const WEBHOOK_PATH = "/webhooks/github";
const BODY_BYTES = 7700;

/** As data, for the peers. */
export function conditions(count) {
  return Array.from({ length: count }, (_, index) => ({ repo: `acme/app${index}`, branch: "main" }));
}

/** The same as our files, by path. */
export function definitionFiles(count) {
  const file = ({ repo, branch }) => `---
trigger: { type: event, event_type: github.push }
governance: { max_tasks_per_hour: 100000000 }
---
\`\`\`rule
id: review
condition: event.repo_full_name == "${repo}" && event.branch == "${branch}"
task: { tracker: rest, title: "Review {{ event.after }}", body: "See {{ event.compare_url }}" }
\`\`\`
`;
  return Object.fromEntries(conditions(count).map((one, index) => [`activity-definitions/app${index}.md`, file(one)]));
}

const sha = (text) => createHash("sha1").update(text).digest("hex");

function links(base, names) {
  return Object.fromEntries(names.split(" ").map((name) => [`${name}_url`, `${base}/${name}`]));
}

/** All of a GitHub push after the repository's full name. Every delivery shares these bytes. */
function bodyEnd(bytes) {
  const site = "https://github.example";
  const user = (login) => ({
    login,
    id: 1001,
    type: "User",
    ...links(`${site}/api/users/${login}`, "avatar html followers following gists starred organizations repos events"),
  });
  const person = { name: "Ana", email: "ana@example.com", username: "ana" };
  const commit = (number) => ({
    id: sha(`commit ${number}`),
    tree_id: sha(`tree ${number}`),
    distinct: true,
    message: `Handle an empty reply, part ${number}`,
    timestamp: "2027-01-04T09:00:00Z",
    url: `${site}/acme/app/commit/${sha(`commit ${number}`)}`,
    author: person,
    committer: person,
    added: [`test/reply-${number}.test.ts`],
    removed: [],
    modified: ["src/reply.ts", "CHANGELOG.md"],
  });
  const text = (description) =>
    JSON.stringify({
      repository: {
        id: 2002,
        private: false,
        owner: user("acme"),
        description,
        default_branch: "main",
        pushed_at: Math.floor(Date.now() / 1000),
        ...links(
          `${site}/api/repos/acme/app`,
          "html forks keys collaborators teams hooks issue_events events assignees branches tags blobs git_tags git_refs " +
            "trees statuses languages stargazers contributors subscribers subscription commits git_commits comments " +
            "issue_comment contents compare merges archive downloads issues pulls milestones notifications labels " +
            "releases deployments git ssh clone svn",
        ),
      },
      pusher: person,
      sender: user("ana"),
      created: false,
      deleted: false,
      forced: false,
      compare: `${site}/acme/app/compare/${sha("before")}...${sha("commit 3")}`,
      commits: [1, 2, 3].map(commit),
      head_commit: commit(3),
    }).slice('{"repository":{'.length);
  return Buffer.from(text("x".repeat(bytes - text("").length)));
}

function bodyStart(repo, branch, after) {
  return `{"ref":"refs/heads/${branch}","before":"${sha("before")}","after":"${after}","repository":{"full_name":"${repo}",`;
}

const BODY_END = bodyEnd(BODY_BYTES - bodyStart("acme/app0", "main", sha("")).length);
let made = 0;

/**
 * Signed deliveries, each unlike any before it, as `{ parts, task? }`: the bytes of its HTTP request, and the task that
 * it must cause. One in `oneIn` matches a definition, the last among them. The others are pushes to another branch of
 * the same repositories, so that the repository alone rules none out.
 */
export function prepareDeliveries(count, { definitions, oneIn }) {
  return Array.from({ length: count }, (_, index) => {
    const matches = (count - 1 - index) % oneIn === 0;
    const after = sha(`push ${made++}`);
    const repo = `acme/app${Number.parseInt(after.slice(0, 8), 16) % definitions}`;
    const { parts } = signedPush(repo, matches ? "main" : "work", after);
    return { parts, task: matches ? `${repo}: Review ${after}` : undefined };
  });
}

export function signedPush(repo, branch, after = sha(`push ${made++}`)) {
  const start = bodyStart(repo, branch, after);
  const head = [
    `POST ${WEBHOOK_PATH} HTTP/1.1`,
    "Host: 127.0.0.1",
    "User-Agent: GitHub-Hookshot/bench",
    "Content-Type: application/json",
    `Content-Length: ${start.length + BODY_END.length}`,
    "X-GitHub-Event: push",
    `X-GitHub-Delivery: ${randomUUID()}`,
    `X-Hub-Signature-256: sha256=${createHmac("sha256", SECRET).update(start).update(BODY_END).digest("hex")}`,
  ];
  return { parts: [Buffer.from(`${head.join("\r\n")}\r\n\r\n${start}`), BODY_END] };
}

/** A matching delivery whose body was changed after it was signed. */
export function forgedDelivery() {
  const [{ parts }] = prepareDeliveries(1, { definitions: 1, oneIn: 1 });
  return { parts: [parts[0], Buffer.from(BODY_END.toString().replace("Ana", "Eve"))] };
}
