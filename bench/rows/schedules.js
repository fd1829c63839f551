import assert from "node:assert/strict";
import { Client } from "@temporalio/client";
import pMap from "p-map";
import { byTurns, timed } from "../lib/measure.js";
import { createProject } from "../sides/ours.js";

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

export const schedules = {
  title: "a sync of scheduled definitions, unchanged and new",
  size: 1000,
  smoke: 4,
  async run(lab, report, { rounds, size }) {
    const ids = Array.from({ length: size }, (_, index) => `chore-${index}`);
    const files = Object.fromEntries(ids.map((id, index) => [`activity-definitions/${id}.md`, definition(index)]));
    const temporal = await lab.temporal();
    const { cli } = await createProject(lab, files, { temporal });
    const client = new Client({ connection: temporal.connection, namespace: temporal.namespace });
    const sync = () => timed(() => cli(["sync-activity-definitions"]));
    // Any write changes a Schedule's conflict token, and a missing Schedule throws.
    async function version(id) {
      const { raw, info } = await client.schedule.getHandle(`activity-schedule-${id}`).describe();
      return `${info.createdAt.getTime()} ${Buffer.from(raw.conflictToken).toString("hex")}`;
    }

    // The migrations are not part of the first sync's time.
    await cli(["sync-event-types"]);
    const first = { name: "first", values: [await sync()] };
    const before = await pMap(ids, version, { concurrency: 4 });
    const [values] = await byTurns(["unchanged"], rounds, sync);
    assert.deepEqual(await pMap(ids, version, { concurrency: 4 }), before, "An unchanged sync wrote to a Schedule.");
    report.compare(`Sync of ${size} schedules`, "ms", [{ name: "unchanged", values }, first], { atMost: 0.1 });
  },
};
