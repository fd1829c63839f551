import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { packagePath } from "../../src/common/package-root.ts";
import { cacheFolder } from "../../src/local-servers/install/cache.ts";
import { aptSource, fileAt, homebrewSource } from "../../src/local-servers/install/packages.ts";
import { programOnPath, runProgram, withArguments } from "../../src/local-servers/install/program.ts";
import { alreadyInstalled, provide } from "../../src/local-servers/install/provide.ts";
import { folderWith } from "../support/definitions.ts";
import { managedSettings } from "../support/managed-settings.ts";

const read = (file: string) => readFileSync(packagePath(file), "utf8");

test("Compose's project has a name of its own, each log a bound, and no secret reaches the build", () => {
  const { name, services } = parse(read("deploy/compose.yaml"), { merge: true });
  expect(name).toBe("activity-core");
  expect(Object.values(services).map(({ logging }: any) => logging.driver)).toEqual(Array(4).fill("local"));
  expect(read(".dockerignore").replace(/^#.*\n/gm, "")).toMatch(/^\*\n/);
  expect(read(".dockerignore")).not.toMatch(/^!(\.env|\.activity-core|deploy)/m);
});

test("an alert is of one installation, and figures that go missing do not resolve it in silence", async () => {
  const folder = folderWith({});
  const cache = cacheFolder(managedSettings(folder).variables);
  const sources = [
    alreadyInstalled(() => programOnPath("promtool")),
    homebrewSource(cache, "prometheus", () => programOnPath("promtool")),
    aptSource(cache, ["prometheus"], fileAt("usr/bin/promtool")),
  ];
  const promtool = await provide("promtool", sources, "Put promtool on PATH.", console.error);

  const [ours, staging] = ['job="activity-core"', 'job="activity-core-staging"'];
  const series = {
    [`up{${ours}}`]: "1x30",
    [`activity_ready{${ours}}`]: "1x30",
    [`activity_runs_due{${ours}}`]: "0x10 stale",
    [`activity_schedules_overdue{${ours}}`]: "1x10 stale",
    [`activity_worker_seen_seconds{${ours}}`]: "1x10 stale",
    [`activity_worker_seen_seconds{${staging}}`]: "900x30",
  };
  const firingAt = (eval_time: string, ...alerts: string[][]) => ({
    expr: 'count by (alertname, job) (ALERTS{alertstate="firing"})',
    eval_time,
    exp_samples: alerts.map(([name, job]) => ({ labels: `{alertname="ActivityCore${name}", ${job}}`, value: 1 })),
  });
  const noWorker = ["NoWorker", staging];
  const promql_expr_test = [
    firingAt("9m", noWorker, ["ScheduleOverdue", ours]),
    firingAt("13m", noWorker, ["ScheduleOverdue", ours]),
    firingAt("20m", noWorker, ["FiguresMissing", ours]),
  ];
  const input_series = Object.entries(series).map(([name, values]) => ({ series: name, values }));
  const tests = [{ interval: "1m", input_series, promql_expr_test }];
  const file = join(folder, "tests.yml");
  writeFileSync(file, stringify({ rule_files: [packagePath("deploy/prometheus/alerts.yml")], tests }));
  expect(await runProgram(withArguments(promtool, "test", "rules", file))).toContain("SUCCESS");
});
