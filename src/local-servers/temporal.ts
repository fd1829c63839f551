import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Settings } from "../config/settings.ts";
import { cacheFolder } from "./install/cache.ts";
import { emulatedSource, isEmulated } from "./install/emulation.ts";
import { condaSource, fileAt, homebrewSource } from "./install/packages.ts";
import { type Program, programOnPath, type Report, runProgram, withArguments } from "./install/program.ts";
import { alreadyInstalled, provide } from "./install/provide.ts";
import { TEMPORAL_INSTALL_COMMAND, temporalReleaseSource } from "./install/temporal-release.ts";
import { LOOPBACK } from "./lifecycle/ports.ts";
import type { ManagedServer } from "./lifecycle/server.ts";
import { writePrivateFile } from "./private-files.ts";

const DATABASE = "temporal.db";
/** What SQLite says of a file that is damaged, or that lacks part of the schema. */
const UNUSABLE_FILE = /disk image is malformed|file is not a database|SQL logic error: (no such|.* has no column)/;

export function temporalServer(settings: Settings): ManagedServer {
  const home = join(settings.ACTIVITY_DATA_DIR, "temporal");
  // Temporal creates its tables only when it finds no file, and never migrates them. So its file is kept only for the
  // version that has served from it. A new one loses nothing: runs and Schedules are made again from Postgres.
  const versionFile = join(home, "version");
  let version = "";
  return {
    title: "Temporal",
    home,
    ports: [7233, 8233],
    readyText: /UI: +http/,
    stopSignal: "SIGINT",
    async prepare([port, uiPort], report) {
      const temporal = await provideTemporal(settings, report);
      if (isEmulated(temporal)) {
        report("Temporal runs as an emulated x86-64 program, which is slow. A native `temporal` on PATH replaces it.");
      }
      version = await runProgram({ ...withArguments(temporal, "--version"), env: { ...temporal.env, HOME: home } });
      const hasFile = existsSync(join(home, DATABASE));
      if (!hasFile || !existsSync(versionFile) || readFileSync(versionFile, "utf8") !== version) {
        if (hasFile) report("Temporal's file is damaged or of another version. A new one is filled from Postgres.");
        rmSync(versionFile, { force: true });
        for (const suffix of ["", "-wal", "-shm", "-journal"]) rmSync(join(home, DATABASE + suffix), { force: true });
      }
      const flags = [
        `--ip=${LOOPBACK}`,
        `--port=${port}`,
        `--ui-port=${uiPort}`,
        `--namespace=${settings.TEMPORAL_NAMESPACE}`,
        // Relative, because the name becomes part of a URL, where a path's `?`, `#` or `%` would mean something else.
        `--db-filename=${DATABASE}`,
        "--sqlite-pragma=journal_mode=WAL",
        "--log-level=error",
      ];
      return {
        ...withArguments(temporal, "server", "start-dev", ...flags),
        cwd: home,
        // Collecting garbage is what an emulator is slowest at.
        env: { ...temporal.env, HOME: home, ...(isEmulated(temporal) && { GOGC: "400", GOMEMLIMIT: "1GiB" }) },
      };
    },
    addressesAt: ([port, uiPort]) => ({
      temporalAddress: `${LOOPBACK}:${port}`,
      temporalUiUrl: settings.TEMPORAL_UI_URL ?? `http://${LOOPBACK}:${uiPort}`,
    }),
    onReady: () => writePrivateFile(versionFile, version),
    needsRestart(log) {
      const unusable = UNUSABLE_FILE.test(log);
      if (unusable) rmSync(versionFile, { force: true });
      return unusable;
    },
  };
}

function provideTemporal({ variables, TEMPORAL_DOWNLOAD_URL }: Settings, report: Report): Promise<Program> {
  const cache = cacheFolder(variables);
  const sources = [
    alreadyInstalled(() => programOnPath("temporal")),
    homebrewSource(cache, "temporal", () => programOnPath("temporal")),
    condaSource(cache, "temporalio-cli", fileAt("bin", "temporal")),
    temporalReleaseSource(cache, TEMPORAL_DOWNLOAD_URL),
    emulatedSource(cache, "temporalio-cli", "temporal"),
  ];
  const cure = `Set TEMPORAL_ADDRESS to a server that you have, put micromamba on PATH, or run: ${TEMPORAL_INSTALL_COMMAND}`;
  return provide("Temporal", sources, cure, report);
}
