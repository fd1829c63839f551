import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Settings } from "../config/settings.ts";
import { FULL_BYTES, freeBytes } from "./disk.ts";
import { cacheFolder } from "./install/cache.ts";
import { aptSource, condaSource, fileAt, homebrewSource, installCommand } from "./install/packages.ts";
import { type Program, programOnPath, type Report, runProgram, withArguments } from "./install/program.ts";
import { alreadyInstalled, provide } from "./install/provide.ts";
import { LOOPBACK } from "./lifecycle/ports.ts";
import type { ManagedServer } from "./lifecycle/server.ts";
import { passwordIn, writePrivateFile } from "./private-files.ts";

const USER = "activity";
const NAME = "nats-server";

/** Before 2.10 there is no `sync_interval`, so an event is acknowledged before it is on disk. */
export function canSyncEachEvent(version: string): boolean {
  return !/(^|v)2\.\d\./.test(version);
}

export function natsServer(settings: Settings): ManagedServer {
  const home = join(settings.ACTIVITY_DATA_DIR, "nats");
  const configurationFile = join(home, "nats.conf");
  const storage = join(home, "storage");
  let diskWasFull = false;
  return {
    title: "NATS",
    home,
    ports: [null],
    readyText: /Server is ready/,
    stopSignal: "SIGINT",
    async prepare([port], report) {
      const nats = await provideNats(cacheFolder(settings.variables), report);
      const version = await runProgram(withArguments(nats, "--version"));
      const configuration = [
        `listen: "${LOOPBACK}:${port}"`,
        `authorization { user: "${USER}", password: "${passwordIn(home)}" }`,
        `jetstream { store_dir: "storage"${canSyncEachEvent(version) ? ', sync_interval: "always"' : ""} }`,
      ];
      writePrivateFile(configurationFile, `${configuration.join("\n")}\n`);
      return { ...withArguments(nats, "--config", configurationFile), cwd: home };
    },
    addressesAt: ([port]) => ({
      natsUrl: `nats://${USER}:${passwordIn(home)}@${LOOPBACK}:${port}`,
      unsyncedFolder: readFileSync(configurationFile, "utf8").includes("sync_interval") ? undefined : storage,
    }),
    // After a write that found no room, JetStream stays off or hangs. On a full disk it cannot even log that.
    needsRestart() {
      const full = freeBytes(home) < FULL_BYTES;
      const hasRoomAgain = diskWasFull && !full;
      diskWasFull = full;
      return hasRoomAgain;
    },
  };
}

function provideNats(cache: string, report: Report): Promise<Program> {
  const sources = [
    alreadyInstalled(() => programOnPath(NAME)),
    homebrewSource(cache, NAME, () => programOnPath(NAME)),
    condaSource(cache, NAME, fileAt("bin", NAME)),
    // Last, because Debian 12's cannot sync each event.
    aptSource(cache, [NAME], fileAt("usr/sbin", NAME)),
  ];
  const command = installCommand({ apt: NAME, dnf: NAME, brew: NAME });
  return provide("NATS", sources, `Set NATS_URL to a server that you have, or run: ${command}`, report);
}
