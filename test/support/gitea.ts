import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inject } from "vitest";
import { acquireGitea } from "./gitea-server.ts";
import { managedSettings } from "./managed-settings.ts";
import { uniqueName } from "./servers.ts";

/** The real Gitea that all test files share. Work in a fresh organisation, and leave the rest of it alone. */
export function gitea(access = inject("gitea")) {
  /** Calls `/api/v1{path}` as the administrator. Returns the JSON answer, and throws on an error status. */
  async function api(method: string, path: string, body?: unknown): Promise<any> {
    const response = await fetch(`${access.url}/api/v1${path}`, {
      method,
      headers: { authorization: `token ${access.token}`, "content-type": "application/json" },
      body: body === undefined ? undefined : JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`Gitea answered ${response.status} to ${method} ${path}: ${text}`);
    return text ? JSON.parse(text) : undefined;
  }

  /** Creates an organisation and returns its name. */
  async function freshOrg(): Promise<string> {
    return (await api("POST", "/orgs", { username: uniqueName("org") })).username;
  }

  /** Sends an organisation's events to `url`, signed with `secret`. */
  function addOrgHook(org: string, url: string, secret: string, events = ["repository", "push", "issues"]) {
    const config = { url, secret, content_type: "json" };
    return api("POST", `/orgs/${org}/hooks`, { type: "gitea", active: true, events, config });
  }

  return { ...access, api, freshOrg, addOrgHook };
}

/** A further Gitea, for one test file. */
export async function startOtherGitea() {
  const folder = mkdtempSync(join(tmpdir(), "activity-gitea-"));
  const { access, release } = await acquireGitea(managedSettings(folder), console.error, inject("gitea").fresh);
  return { ...gitea(access), stop: () => release().then(() => rmSync(folder, { recursive: true, force: true })) };
}
