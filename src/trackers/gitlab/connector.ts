/** `connect` and `doctor` on GitLab. */

import pLimit from "p-limit";
import * as z from "zod";
import type { Finding } from "../../common/finding.ts";
import type { Connector, Hook, SavedHook, StepFinding } from "../connect/connector.ts";
import type { Forge } from "../forge.ts";
import { collect } from "../forges/dialect.ts";
import { complaint } from "../http/failures.ts";
import { component } from "../http/url.ts";
import type { Tracker } from "../kind.ts";
import { watchHook } from "../redeliveries.ts";
import { onRefusal, refusal } from "../refusals.ts";
import type { Call } from "../sink.ts";
import { type GitLabApi, groupPath, projectPath } from "./api.ts";
import { hookReply, testHook } from "./hooks.ts";
import { isProjectPath } from "./names.ts";
import { isGroup, projectsOf, ROLES, readProject } from "./projects.ts";
import { type ProjectReply, projectReply } from "./replies.ts";

/** What has a list of hooks. `path` is that list's. */
type Holder = { name: string; path: string };

interface Target {
  name: string;
  /** None is archived. */
  projects: ProjectReply[];
  /** The group where it can have a hook, and otherwise each project. */
  holders: Holder[];
}

const HOOKS_AT_ONCE = 4;
/** The field that subscribes a hook to each value of the event header, where that does not follow from its words. */
const IRREGULAR: Record<string, string> = {
  issue: "issues",
  confidential_issue: "confidential_issues",
  merge_request: "merge_requests",
  release: "releases",
};

/** Each of the `events` that a hook can be subscribed to, with its field. A system hook is the administrator's. */
function fieldsOf(events: string[]): [event: string, field: string][] {
  return events.flatMap((event) => {
    const word = event.replace(/ hook$/, "").replaceAll(" ", "_");
    return word === "system" ? [] : [[event, `${IRREGULAR[word] ?? word}_events`]];
  });
}

export function gitlabConnector(
  { name: tracker }: Tracker,
  api: GitLabApi,
  account: Forge["account"],
): Connector<Target> {
  const inTurn = pLimit(HOOKS_AT_ONCE);
  const ofProject = ({ path_with_namespace: name, id }: ProjectReply): Holder => ({
    name,
    path: `/projects/${id}/hooks`,
  });
  const ours = async (path: string, url: string, { signal }: Call): Promise<number[]> =>
    (await collect(api.list(hookReply, { path, signal }))).filter((hook) => hook.url === url).map(({ id }) => id);
  /** Why each hook's last test failed. */
  const failures = new Map<string, string>();

  /** `a/b` can be a project or a subgroup. */
  async function findTarget(name: string, call: Call): Promise<Target> {
    const { signal } = call;
    const project =
      isProjectPath(name) && (await api.find(projectReply, { path: projectPath(name), tolerate: [404], signal }));
    if (project) return { name, projects: [project], holders: [ofProject(project)] };
    const all = await collect(projectsOf(api, name, call)).catch(
      onRefusal(() => {
        throw refusal(
          `GitLab shows our account no group, user or project ${name}. Check the name and the account's access.`,
        );
      }),
    );
    const projects = all.filter(({ archived }) => !archived);
    const path = `${groupPath(name)}/hooks`;
    // A group's hooks are only for its owners, and the Community Edition has none.
    const hasHooks =
      (await isGroup(api, name, call)) && (await api.send({ path, tolerate: [403, 404], signal })).status < 300;
    const isPaid = hasHooks && (await isOnPaidTier(api, name, all, call));
    return { name, projects, holders: isPaid ? [{ name, path }] : projects.map(ofProject) };
  }

  async function save(
    { name, path }: Holder,
    { url, secret, events }: Hook,
    call: Call,
  ): Promise<Holder & { created: boolean }> {
    const [old] = await ours(path, url, call).catch(
      onRefusal(() => {
        throw refusal(`The webhooks of ${name} are closed to us. Use the token of one of its maintainers.`);
      }),
    );
    const body = { url, token: secret, ...Object.fromEntries(fieldsOf(events).map(([, field]) => [field, true])) };
    const request = { method: old ? ("PUT" as const) : ("POST" as const), path: old ? `${path}/${old}` : path, body };
    const reply = await api.send({ ...request, tolerate: [422], signal: call.signal });
    if (/invalid url/i.test(reply.status === 422 ? complaint(reply) : "")) {
      throw refusal(
        `GitLab refuses the address ${url}. For one in a local network, an administrator has to allow that under Admin > Settings > Network > Outbound requests.`,
      );
    }
    return { name, path: `${path}/${api.parse(hookReply, { ...request, ...call }, reply).id}`, created: !old };
  }

  return {
    findTarget,
    checkRights: ({ name, projects }, call) => checkRights(api, account, name, projects, call),

    async saveHook({ name, holders }, hook, call): Promise<SavedHook> {
      const saved = await inTurn.map(holders, (holder) => save(holder, hook, call));
      const [first] = saved;
      if (!first)
        throw refusal(`${name} has no project to give a webhook, and a group's own webhook takes a paid tier.`);
      const isSpread = first.name.toLowerCase().startsWith(`${name.toLowerCase()}/`);
      const warning = `${name} cannot have a webhook of its own, which takes a group, a paid tier and an owner's token. Run this again when it gets a new project.`;
      return {
        path: first.path,
        owner: isSpread ? `each of the ${saved.length} projects of ${name}` : name,
        created: saved.some(({ created }) => created),
        warnings: isSpread ? [warning] : [],
        parts: saved,
      };
    },

    async sendProbe(_target, { path }, arrival, call) {
      const test = await testHook(api, path, call);
      failures.set(path, test?.failure ?? "");
      return test && arrival();
    },

    async explainSilence(_target, { path }) {
      const failure = failures.get(path);
      const advice = "PUBLIC_URL must lead to this service from where GitLab runs.";
      return failure
        ? `GitLab says of its test: "${failure}". ${advice}`
        : `GitLab's test got an answer from elsewhere. ${advice}`;
    },

    async missingEvents(db, { events }, { signal }) {
      const watched = await db.watchedHook.findMany({
        where: { tracker, api_url: api.server.url },
        orderBy: { name: "asc" },
      });
      const found = await inTurn.map(watched, async ({ name, path }) => {
        const hook = await api.find(z.record(z.string(), z.unknown()), { path, tolerate: [403, 404], signal });
        // A field that is left out is one that this kind of hook, or this version, does not have.
        const lacking = fieldsOf(events).flatMap(([event, field]) => (hook?.[field] === false ? event : []));
        return {
          owner: name ?? path,
          events: lacking,
          cure: `\`activity-core connect ${tracker} ${name}\` adds them.`,
        };
      });
      return found.filter((one) => one.events.length > 0);
    },

    async removeHooks(name, url, call) {
      const { holders, projects } = await findTarget(name, call);
      // The projects may have been connected before their group could have a hook.
      const paths = new Set([...holders, ...projects.map(ofProject)].map(({ path }) => path));
      const counts = await inTurn.map(paths, async (path) => {
        const ids = await ours(path, url, call);
        for (const id of ids) await api.send({ method: "DELETE", path: `${path}/${id}`, signal: call.signal });
        return ids.length;
      });
      return counts.reduce((sum, count) => sum + count, 0);
    },

    async watch(db, _name, { parts = [] }) {
      for (const { name, path } of parts) await watchHook(db, tracker, api.server.url, path, name);
    },

    async unwatch(db, given) {
      const name = given.toLowerCase();
      const OR = [{ name }, { name: { startsWith: `${name}/` } }];
      return (await db.watchedHook.deleteMany({ where: { tracker, OR } })).count;
    },
  };
}

/**
 * A free group can make a hook and test it, but GitLab never calls it. On gitlab.com the group's plan tells. Elsewhere
 * only the administrator may read the licence, but mirrors come with the same one as group hooks.
 */
async function isOnPaidTier(
  api: GitLabApi,
  group: string,
  projects: ProjectReply[],
  { signal }: Call,
): Promise<boolean> {
  if (projects.some(({ mirror }) => mirror === undefined)) return false;
  const path = `/namespaces/${component(group.split("/")[0] ?? "")}`;
  const namespace = await api.find(z.object({ plan: z.string().nullish() }), { path, tolerate: [403, 404], signal });
  return namespace?.plan !== "free";
}

async function checkRights(
  api: GitLabApi,
  account: Forge["account"],
  name: string,
  projects: ProjectReply[],
  call: Call,
): Promise<StepFinding[]> {
  const step = "rights";
  const login = await account(call);
  const usable = projects.filter(({ issues_access_level }) => issues_access_level !== "disabled");
  const sample = usable.find(({ visibility }) => visibility === "private") ?? usable[0];
  if (!sample) {
    return [
      {
        step,
        status: "ok",
        message: `The token of ${login} is valid. ${name} has no project with issues to try it on.`,
      },
    ];
  }
  const repo = sample.path_with_namespace;
  const { signal } = call;
  // A list of projects leaves out our role in them.
  const { permissions } = await readProject(api, repo, call);
  const role = Math.max(permissions?.project_access?.access_level ?? 0, permissions?.group_access?.access_level ?? 0);
  const token = await api.find(z.object({ scopes: z.array(z.string()) }), {
    path: "/personal_access_tokens/self",
    tolerate: [400, 403, 404],
    signal,
  });
  if (token && !token.scopes.includes("api")) {
    return [{ step, status: "failed", message: `${login} cannot write issues: the token lacks the scope api.` }];
  }
  if (role < ROLES.reporter) {
    const message = `${login} is not a reporter of ${repo}. Give it that role or a higher one, or labels and assignees are dropped there.`;
    return [{ step, status: "warning", message }];
  }
  return [
    { step, status: "ok", message: `${login} has the role to write issues and read code (looked up for ${repo}).` },
  ];
}

export async function diagnose(
  { name }: Tracker,
  api: GitLabApi,
  account: Forge["account"],
  repo: string | null,
  call: Call,
): Promise<Finding[]> {
  const project =
    repo && (await api.find(projectReply, { path: projectPath(repo), tolerate: [404], signal: call.signal }));
  if (project && !project.archived) return checkRights(api, account, repo, [project], call);
  const message = `The token is ${await account(call)}'s. \`activity-core connect ${name} GROUP\` tries its rights there.`;
  return [{ status: "ok", message }];
}
