/** `connect` and `doctor` for the forges whose API has GitHub's paths. */

import * as z from "zod";
import type { Connector, StepFinding } from "../connect/connector.ts";
import type { Api } from "../http/api.ts";
import { component, repoPath } from "../http/url.ts";
import { onRefusal } from "../refusals.ts";
import type { Call } from "../sink.ts";
import { requireCode } from "./reads.ts";
import { listReply, repositoryReply } from "./replies.ts";

const sampleReply = repositoryReply.extend({
  empty: z.boolean().default(false),
  permissions: z.object({ admin: z.boolean(), push: z.boolean() }).default({ admin: true, push: true }),
});

export const hookReply = z.object({
  id: z.number(),
  events: listReply(z.string()),
  config: z.object({ url: z.string().default(""), insecure_ssl: z.union([z.string(), z.number()]).optional() }),
  branch_filter: z.string().optional(),
  authorization_header: z.string().optional(),
});
export type HookReply = z.infer<typeof hookReply>;

export interface Target {
  /** `owner` or `owner/name`. */
  name: string;
  owner: string;
  hooksPath: string;
  /** Some of its repositories, to try things on. None is archived. */
  samples: z.infer<typeof sampleReply>[];
}

export interface HookDialect extends Omit<Connector<Target>, "findTarget" | "checkRights" | "removeHooks"> {
  api: Api;
  /** The login that our writes carry, and whether a repository's `permissions` speak of it. */
  account(call: Call): Promise<{ login: string; isUser: boolean }>;
  /** For a target that is a user: where the webhooks are. Throws when the forge has none for us. */
  userHooksPath(owner: string, call: Call): Promise<string>;
  isOrganisation(owner: string, call: Call): Promise<boolean>;
}

export function assembleConnector(hooks: HookDialect): Connector<Target> {
  const { api } = hooks;
  const query = api.server.shortList?.(50);

  async function pathOf(name: string, call: Call): Promise<string> {
    if (name.includes("/")) return repoPath(name);
    return `/${(await hooks.isOrganisation(name, call)) ? "orgs" : "users"}/${component(name)}`;
  }

  async function hooksAt(path: string, name: string, call: Call): Promise<string> {
    return path.startsWith("/users/") ? hooks.userHooksPath(name, call) : `${path}/hooks`;
  }

  return {
    ...hooks,
    checkRights: (target, call) => checkRights(hooks, target, call),

    async findTarget(name, { signal }) {
      const [owner = ""] = name.split("/");
      const path = await pathOf(name, { signal });
      const found =
        name === owner
          ? await api.read(listReply(sampleReply), { path: `${path}/repos`, query, signal })
          : [await api.read(sampleReply, { path, signal })];
      const samples = found.filter(({ archived }) => !archived);
      return { name, owner, samples, hooksPath: await hooksAt(path, name, { signal }) };
    },

    async removeHooks(name, url, { signal }) {
      const path = await hooksAt(await pathOf(name, { signal }), name, { signal });
      const all = await api.read(listReply(hookReply), { path, query, signal });
      const ours = all.filter(({ config }) => config.url === url);
      for (const { id } of ours) await api.send({ method: "DELETE", path: `${path}/${id}`, signal });
      return ours.length;
    },
  };
}

/** The token's rights are tried on `repo`, if there is one. */
export async function checkToken(
  hooks: HookDialect,
  tracker: string,
  repo: string | null,
  call: Call,
): Promise<StepFinding[]> {
  const { login, isUser } = await hooks.account(call);
  const sample = repo && (await hooks.api.find(sampleReply, { path: repoPath(repo), tolerate: [404], ...call }));
  const samples = sample && !sample.archived && sample.has_issues ? [sample] : [];
  const target = { name: login, owner: login, hooksPath: "", samples };
  const findings = isUser || samples.length > 0 ? await checkRights(hooks, target, call) : [];
  if (samples.length > 0 || findings.some(({ status }) => status !== "ok")) return findings;
  const message = `The token is ${login}'s. \`activity-core connect ${tracker} ORG\` tries its rights there.`;
  return [{ step: "rights", status: "ok", message }];
}

async function checkRights(hooks: HookDialect, target: Target, { signal }: Call): Promise<StepFinding[]> {
  const { api } = hooks;
  const { login, isUser } = await hooks.account({ signal });
  const usable = target.samples.filter((repository) => repository.has_issues);
  const sample = (usable.find((repository) => repository.private) ?? usable[0])?.full_name;
  // Gitea checks a token's scope before it looks for the repository, so a made-up name tells something too.
  const repo = sample ?? `${target.owner}/activity-core-connect`;

  // Without a title no issue can come of this: it gives 422 with the right, and 403 without.
  const tolerate = sample ? [422] : [404, 422];
  const writing = api.send({ method: "POST", path: `${repoPath(repo)}/issues`, body: {}, tolerate, signal });
  const findings = await refusalOf(writing, "failed", `${login} cannot write issues.`);
  if (sample) {
    const reading = requireCode(api, sample, null, { signal });
    findings.push(...(await refusalOf(reading, "warning", `${login} cannot read code, so rules on files will fail.`)));
  }
  const readOnly = usable.filter(({ permissions }) => !permissions.push).map(({ full_name }) => full_name);
  if (isUser && readOnly.length > 0) {
    const names = `${readOnly.slice(0, 3).join(", ")}${readOnly.length > 3 ? " and others" : ""}`;
    const message = `${login} has no write access to ${names}. Give it that, or labels and assignees may be dropped there.`;
    findings.push({ step: "rights", status: "warning", message });
  }
  if (findings.length > 0) return findings;
  const message = sample
    ? `${login} can write issues and read code (tried on ${sample}).`
    : `The token of ${login} is valid. ${target.name} has no repository with issues to try it on.`;
  return [{ step: "rights", status: "ok", message }];
}

function refusalOf(attempt: Promise<unknown>, status: StepFinding["status"], meaning: string): Promise<StepFinding[]> {
  const finding = ({ message }: Error): StepFinding[] => [{ step: "rights", status, message: `${meaning} ${message}` }];
  return attempt.then(() => [], onRefusal(finding));
}
