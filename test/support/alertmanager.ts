/** Installs and runs a real Prometheus Alertmanager that notifies one webhook. */
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pRetry from "p-retry";
import { cacheFolder } from "../../src/local-servers/install/cache.ts";
import { aptSource } from "../../src/local-servers/install/packages.ts";
import { programOnPath, withArguments } from "../../src/local-servers/install/program.ts";
import { alreadyInstalled, provide } from "../../src/local-servers/install/provide.ts";
import { share } from "../../src/local-servers/lifecycle/share.ts";
import { managedSettings } from "./managed-settings.ts";

const NAME = "prometheus-alertmanager";

/**
 * Debian's build reads its templates from a fixed folder, and the package is only unpacked. So a copy of the program
 * gets a relative path of the same length in its place.
 */
async function relocated(unpacked: string, folder: string) {
  const original = join(unpacked, "usr/bin", NAME);
  if (!existsSync(original)) return undefined;
  const bytes = readFileSync(original, "latin1").replaceAll("/usr/share/prometheus/", "usr/share/prometheus//");
  writeFileSync(join(folder, NAME), bytes, { encoding: "latin1", mode: 0o700 });
  return { command: [join(folder, NAME)], env: {}, cwd: unpacked };
}

export async function startAlertmanager(webhookUrl: string, secret: string) {
  const folder = mkdtempSync(join(tmpdir(), "activity-alertmanager-"));
  const sources = [
    alreadyInstalled(async () => (await programOnPath(NAME)) ?? programOnPath("alertmanager")),
    aptSource(cacheFolder(managedSettings(folder).variables), [NAME], (unpacked) => relocated(unpacked, folder)),
  ];
  const webhook = { url: webhookUrl, http_config: { authorization: { credentials: secret } } };
  const route = {
    receiver: "ops",
    group_by: ["alertname"],
    group_wait: "0s",
    group_interval: "1s",
    repeat_interval: "2s",
  };
  const configuration = join(folder, "alertmanager.yml");
  writeFileSync(configuration, JSON.stringify({ route, receivers: [{ name: "ops", webhook_configs: [webhook] }] }));

  const { ports, release } = await share(
    {
      title: "Alertmanager",
      home: join(folder, "server"),
      ports: [null],
      readyText: /Listening on/,
      stopSignal: "SIGKILL",
      async prepare([port]) {
        const program = await provide("Alertmanager", sources, "Put `alertmanager` on PATH.", console.error);
        const flags = [`--config.file=${configuration}`, `--storage.path=${join(folder, "data")}`];
        return withArguments(program, ...flags, `--web.listen-address=127.0.0.1:${port}`, "--cluster.listen-address=");
      },
    },
    console.error,
  );
  const url = `http://127.0.0.1:${ports[0]}`;
  await pRetry(() => fetch(`${url}/-/ready`), { minTimeout: 50 });
  return {
    /** As Prometheus sends them. */
    async post(alerts: object[]) {
      const headers = { "content-type": "application/json" };
      const response = await fetch(`${url}/api/v2/alerts`, { method: "POST", headers, body: JSON.stringify(alerts) });
      if (!response.ok) throw new Error(`Alertmanager answered ${response.status}: ${await response.text()}`);
    },
    async stop() {
      await release();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
