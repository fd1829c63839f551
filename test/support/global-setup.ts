/**
 * Starts the real Postgres, Temporal and Gitea that all integration tests share. With ACTIVITY_TEST_SERVERS_DIR they
 * keep their data there, and test runs that overlap share them too.
 */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { acquireServers } from "../../src/local-servers/index.ts";
import { acquireGitea, type GiteaAccess } from "./gitea-server.ts";
import { managedSettings } from "./managed-settings.ts";

declare module "vitest" {
  interface ProvidedContext {
    servers: { databaseUrl: string; temporalAddress: string };
    gitea: GiteaAccess;
  }
}

export default async function setup(project: TestProject) {
  const keptFolder = process.env.ACTIVITY_TEST_SERVERS_DIR;
  const folder = keptFolder || mkdtempSync(join(tmpdir(), "activity-servers-"));
  const settings = managedSettings(folder);
  const starting = [
    acquireServers(settings, ["postgres", "temporal"], console.error),
    acquireGitea(settings, console.error),
  ] as const;

  async function teardown() {
    await Promise.allSettled(starting.map(async (started) => (await started).release()));
    if (!keptFolder) rmSync(folder, { recursive: true, force: true });
  }

  try {
    const [{ databaseUrl, temporalAddress }, gitea] = await Promise.all(starting);
    project.provide("servers", { databaseUrl, temporalAddress });
    project.provide("gitea", gitea.access);
  } catch (error) {
    await teardown();
    throw error;
  }
  return teardown;
}
