/** What each release leaves in test/fixtures/releases for the later ones to open. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { packagePath } from "../../src/common/package-root.ts";
import type { Build } from "../support/builds.ts";
import type { Instance } from "../support/instance.ts";

export const RELEASES = packagePath("test/fixtures/releases");

/** What was outside the database when it was dumped. */
export interface Surroundings {
  recorded_at: string;
  /** On the stream, and not yet routed. */
  message: { subject: string; data: string };
  /** All that was sent: builds, and the names of deliveries in test/fixtures/gitea. */
  builds: Build[];
  deliveries: string[];
  /** At the tracker. */
  issues: { title: string }[];
  /** The titles of the issues that the open work has yet to make. */
  to_come: string[];
}

export function releases() {
  return readdirSync(RELEASES);
}

export function readFixture(release: string, file: string) {
  return readFileSync(join(RELEASES, release, file), "utf8");
}

export function historiesOf(release: string) {
  return readdirSync(join(RELEASES, release, "histories")).map((file) => ({
    workflowId: file,
    history: JSON.parse(readFixture(release, `histories/${file}`)),
  }));
}

export async function rowCounts({ db }: Instance) {
  const tables = await db.$queryRaw<any[]>`SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'`;
  const counts: Record<string, number> = {};
  for (const { tablename } of tables) {
    counts[tablename] = (await db.$queryRawUnsafe<any[]>(`SELECT count(*)::int FROM ${tablename}`))[0].count;
  }
  return counts;
}
