/** Removes the webhook that `connect` has set up. */
import { listOf } from "../forges/replies.ts";
import { component, repoPath } from "../http/url.ts";
import { type Call, TrackerError } from "../sink.ts";
import { type Connector, type Finding, hookReply } from "./connector.ts";

/** `name` is `owner` or `owner/name`, and `url` the webhook's address. */
export async function disconnect(connector: Connector, name: string, url: string, call: Call): Promise<Finding> {
  const { api } = connector;
  try {
    const path = await hooksPath(connector, name, call);
    const hooks = await api.read(listOf(hookReply), { path, query: api.server.shortList?.(50), ...call });
    const ours = hooks.filter(({ config }) => config.url === url);
    for (const { id } of ours) await api.send({ method: "DELETE", path: `${path}/${id}`, ...call });
    const message = ours.length > 0 ? `Removed the webhook of ${name}: ${url}` : `${name} has no webhook to ${url}.`;
    return { step: "webhook", status: "ok", message };
  } catch (error) {
    if (!(error instanceof TrackerError)) throw error;
    return { step: "webhook", status: "failed", message: `The webhook was not removed. ${error.message}` };
  }
}

async function hooksPath(connector: Connector, name: string, call: Call): Promise<string> {
  if (name.includes("/")) return `${repoPath(name)}/hooks`;
  return (await connector.isOrganisation(name, call))
    ? `/orgs/${component(name)}/hooks`
    : connector.userHooksPath(name, call);
}
