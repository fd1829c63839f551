import { join } from "node:path";
import type { Settings } from "../settings.ts";
import { cacheFolder } from "./install/cache.ts";
import { aptSource, condaSource, fileAt, homebrewSource, installCommand } from "./install/packages.ts";
import { type Program, programOnPath, type Report, run, withArguments } from "./install/program.ts";
import { alreadyInstalled, provide } from "./install/provide.ts";
import { LOOPBACK } from "./lifecycle/ports.ts";
import type { Server } from "./lifecycle/server.ts";
import { passwordIn, writePrivateFile } from "./private-files.ts";

const USER = "activity";
const NAME = "nats-server";

export function natsUrl(home: string, [port]: number[]): string {
  return `nats://${USER}:${passwordIn(home)}@${LOOPBACK}:${port}`;
}

export function natsServer(settings: Settings): Server {
  const home = join(settings.ACTIVITY_DATA_DIR, "nats");
  return {
    title: "NATS",
    home,
    ports: [null],
    readyText: /Server is ready/,
    stopSignal: "SIGINT",
    async prepare([port], report) {
      const nats = await provideNats(cacheFolder(settings.variables), report);
      // Without it an acknowledged event can be lost to a power cut. Before 2.10 there is no such option.
      const canSyncAlways = !/v2\.\d\./.test(await run(withArguments(nats, "--version")));
      const configuration = [
        `listen: "${LOOPBACK}:${port}"`,
        `authorization { user: "${USER}", password: "${passwordIn(home)}" }`,
        `jetstream { store_dir: "storage"${canSyncAlways ? ', sync_interval: "always"' : ""} }`,
      ];
      writePrivateFile(join(home, "nats.conf"), `${configuration.join("\n")}\n`);
      return { ...withArguments(nats, "--config", join(home, "nats.conf")), cwd: home };
    },
  };
}

function provideNats(cache: string, report: Report): Promise<Program> {
  const sources = [
    alreadyInstalled(() => programOnPath(NAME)),
    aptSource(cache, [NAME], fileAt("usr/sbin", NAME)),
    homebrewSource(cache, NAME, () => programOnPath(NAME)),
    condaSource(cache, NAME, fileAt("bin", NAME)),
  ];
  const command = installCommand({ apt: NAME, dnf: NAME, brew: NAME });
  return provide("NATS", sources, `Set NATS_URL to a server that you have, or run: ${command}`, report);
}
