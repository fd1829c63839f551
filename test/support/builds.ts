/** A sender of our own, added as an operator would add one. Tests use it for events whose every field they choose. */
import { randomUUID } from "node:crypto";
import { expect } from "vitest";
import { fence, markdown } from "./definitions.ts";
import type { Instance } from "./instance.ts";

export const BUILD_ENV = { WEBHOOK_SECRET_CI: "ci-secret" };

export const BUILD_FILES = {
  "event-types/ci.build.md": `---
type: ci.build
version: 1
publisher: ci
attributes:
  repo_full_name: { type: string, description: The repository }
  kind: { type: string, description: Picks the definition }
  job: { type: string, description: What was built }
  ok: { type: bool, description: Whether it passed }
  parts: { type: list<string>, description: What it was made of }
---
## Consumer Notes

### Normaliser mapping

\`\`\`mapping
source: ci
identity: payload.id
timestamp: timestamp(payload.at)
attributes:
  repo_full_name: payload.repo
  kind: payload.kind
  job: payload.job
  ok: payload.ok
  parts: payload.parts
\`\`\`
`,
};

/** The file of a definition that opens a task for failed builds of its own `kind`, and with a key resolves it. */
export function buildDefinition(kind: string, task: object, { trigger = {}, head = "", rule = {} } = {}) {
  const rules: object[] = [{ id: "open", condition: `event.kind == "${kind}" && !event.ok`, task, ...rule }];
  if ("key" in task) {
    const resolve = { key: task.key, comment: "Green again." };
    rules.push({ id: "recovered", condition: `event.kind == "${kind}" && event.ok`, resolve });
  }
  const frontmatter = `trigger: ${JSON.stringify({ type: "event", event_type: "ci.build", ...trigger })}\n${head}`;
  const fences = rules.map((each) => fence("rule", JSON.stringify(each)));
  return { [`activity-definitions/${kind}.md`]: markdown(frontmatter, ...fences) };
}

export type Build = {
  kind: string;
  repo?: string;
  job?: string;
  ok?: boolean;
  parts?: string[];
  id?: string;
  at?: string;
};

/** Gives the event's id. */
export async function sendBuild({ url }: Pick<Instance, "url">, build: Build): Promise<string> {
  const defaults = {
    id: randomUUID(),
    at: new Date().toISOString(),
    repo: "acme/app",
    job: "build",
    ok: false,
    parts: [],
  };
  const response = await fetch(`${url}/webhooks/ci`, {
    method: "POST",
    headers: { authorization: `Bearer ${BUILD_ENV.WEBHOOK_SECRET_CI}`, "content-type": "application/json" },
    body: JSON.stringify({ ...defaults, ...build }),
  });
  const reply: any = await response.json();
  expect(response.status, JSON.stringify(reply)).toBe(202);
  return reply.event_id;
}

/** Sends a build, and gives what each step of its runs came to. */
export async function outcomesOf(instance: Instance, build: Build) {
  const runs = await instance.finishedRunsOf(await sendBuild(instance, build));
  return runs.flatMap((run) => run.steps.map((step) => step.outcome ?? step.status));
}

/** Waits until these events are stored and no run is open. */
export async function settled({ db }: Instance, eventIds: string[], timeout = 200_000) {
  await expect.poll(() => db.event.count({ where: { id: { in: eventIds } } })).toBe(new Set(eventIds).size);
  await expect.poll(() => db.activityRun.count({ where: { finished_at: null } }), { timeout }).toBe(0);
}
