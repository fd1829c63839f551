// Times a sync of many scheduled definitions, first when they are new and then unchanged, on real servers that are
// started in a scratch folder. Temporal itself is asked whether the later syncs wrote to any Schedule.
// Usage: node bench/schedules.js [--definitions 1000] [--rounds 3]
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs, promisify } from "node:util";
import { Client, Connection } from "@temporalio/client";
import { build } from "esbuild";
import pMap from "p-map";

const { values } = parseArgs({
  options: { definitions: { type: "string", default: "1000" }, rounds: { type: "string", default: "3" } },
});
const ids = Array.from({ length: Number(values.definitions) }, (_, index) => `chore-${index}`);
const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "bench-schedules-"));

/** Each has a calendar of its own, and none is due within days, so that nothing fires during the run. */
function definition(index) {
  const month = ((new Date().getUTCMonth() + 2) % 12) + 1;
  const [minute, hour, day] = [index % 60, index % 23, (index % 28) + 1];
  const zone = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Sydney"][index % 5];
  const calendar =
    index % 4 === 0
      ? `type: recurrence, rrule: "FREQ=YEARLY;BYMONTH=${month};BYDAY=2TU;BYHOUR=${hour};BYMINUTE=${minute}", start: 2020-01-01`
      : `type: cron, cron: "${minute} ${hour} ${day} ${month} *"`;
  const rule = `id: chore\ntask: { repo: acme/ops, title: "Chore ${index} for {{ now }}" }`;
  return `---\ntrigger: { ${calendar}, timezone: ${zone} }\n---\n\`\`\`rule\n${rule}\n\`\`\`\n`;
}

/** The product's own way to start servers, which the built command does not export. */
async function startServers() {
  const outfile = inProject("dist/bench-servers.js");
  const contents = 'export * from "./services/index.ts"; export * from "./settings.ts";';
  const stdin = { contents, resolveDir: inProject("src") };
  await build({ stdin, outfile, bundle: true, format: "esm", platform: "node", packages: "external" });
  const { acquireServers, loadSettings } = await import(outfile).finally(() => rmSync(outfile));
  const { ACTIVITY_CACHE_DIR, XDG_CACHE_HOME, TEMPORAL_DOWNLOAD_URL } = process.env;
  const settings = loadSettings({ ACTIVITY_CACHE_DIR, XDG_CACHE_HOME, TEMPORAL_DOWNLOAD_URL }, folder);
  return acquireServers(settings, ["postgres", "temporal"], console.log);
}

async function measure({ databaseUrl, temporalAddress }, client) {
  async function timed(command) {
    const start = performance.now();
    const env = { DATABASE_URL: databaseUrl, TEMPORAL_ADDRESS: temporalAddress };
    await promisify(execFile)(process.execPath, [inProject("bin/activity-core.js"), command], { cwd: folder, env });
    return performance.now() - start;
  }
  // Any write changes a Schedule's conflict token, and a missing Schedule throws.
  async function version(id) {
    const { raw, info } = await client.schedule.getHandle(`activity-schedule-${id}`).describe();
    return `${info.createdAt.getTime()} ${Buffer.from(raw.conflictToken).toString("hex")}`;
  }

  // The migrations are not part of the first sync's time.
  await timed("sync-event-types");
  const first = await timed("sync-activity-definitions");
  const before = await pMap(ids, version, { concurrency: 4 });
  const times = [];
  while (times.length < Number(values.rounds)) times.push(await timed("sync-activity-definitions"));
  const after = await pMap(ids, version, { concurrency: 4 });

  const again = times.toSorted((a, b) => a - b)[Math.floor(times.length / 2)];
  const written = after.filter((each, index) => each !== before[index]).length;
  console.log(`Node ${process.version}, ${process.arch}, ${cpus().length} cores, ${ids.length} definitions`);
  console.log(
    `unchanged / first sync: ${again.toFixed(0)} ms / ${first.toFixed(0)} ms = ${(again / first).toFixed(3)} (limit 0.1; median of ${times.length})`,
  );
  console.log(`Schedules written by the unchanged syncs: ${written} (limit 0)`);
  if (again > first / 10 || written > 0) process.exitCode = 1;
}

mkdirSync(join(folder, "activity-definitions"));
for (const [index, id] of ids.entries())
  writeFileSync(join(folder, `activity-definitions/${id}.md`), definition(index));
const servers = await startServers();
const connection = Connection.lazy({ address: servers.temporalAddress });
try {
  await measure(servers, new Client({ connection }));
} finally {
  await connection.close();
  await servers.release();
  rmSync(folder, { recursive: true });
}
