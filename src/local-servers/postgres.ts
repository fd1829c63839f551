import { chownSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf, UserError } from "../common/errors.ts";
import type { Settings } from "../config/settings.ts";
import { syncName } from "./disk.ts";
import { postgresAccount } from "./install/account.ts";
import { cacheFolder } from "./install/cache.ts";
import { providePostgres } from "./install/postgres.ts";
import { HANDED_FOLDER, type Program, runProgram, runTool, sibling, withArguments } from "./install/program.ts";
import { LOOPBACK } from "./lifecycle/ports.ts";
import type { ManagedServer } from "./lifecycle/server.ts";
import { makeFolder, passwordIn } from "./private-files.ts";

const USER = "activity";
const OPTIONS = [
  `listen_addresses=${LOOPBACK}`,
  "unix_socket_directories=",
  "max_connections=300",
  "jit=off",
  "timezone=UTC",
  // The default on macOS leaves a commit in the drive's cache.
  ...(process.platform === "darwin" ? ["wal_sync_method=fsync_writethrough"] : []),
];

export function postgresServer(settings: Settings): ManagedServer {
  const home = join(settings.ACTIVITY_DATA_DIR, "postgres");
  const storage = join(home, "storage");
  const versionFile = join(storage, "cluster", "PG_VERSION");
  return {
    title: "Postgres",
    home,
    ports: [null],
    readyText: /ready to accept connections/,
    stopSignal: "SIGINT",
    async prepare([port], report) {
      const cache = cacheFolder(settings.variables);
      const account = await postgresAccount(cache, report);
      const version = existsSync(versionFile) ? readFileSync(versionFile, "utf8").trim() : undefined;
      const found = await providePostgres(cache, version, account, report);
      const postgres: Program = { ...found, env: { ...found.env, LC_ALL: "C" }, handedFolder: account && storage };
      const reachableStorage = account ? HANDED_FOLDER : storage;

      makeFolder(storage);
      if (account && statSync(storage).uid !== account.uid) {
        await runTool("chown", "-R", `${account.uid}:${account.gid}`, storage);
      }
      if (!version) await createCluster(postgres, storage, reachableStorage, passwordIn(home));
      // The process it names has ended, but its id may be in use again. Shared memory still guards against two servers.
      rmSync(join(storage, "cluster", "postmaster.pid"), { force: true });
      const options = [...OPTIONS, `port=${port}`].flatMap((option) => ["-c", option]);
      return withArguments(postgres, "-D", join(reachableStorage, "cluster"), ...options);
    },
    addressesAt: ([port]) => ({ databaseUrl: `postgresql://${USER}:${passwordIn(home)}@${LOOPBACK}:${port}/postgres` }),
  };
}

/** The cluster is made beside its place and then moved there, so that an interrupted first start leaves no half of one. */
async function createCluster(postgres: Program, storage: string, reachable: string, password: string): Promise<void> {
  for (const leftover of readdirSync(storage).filter((name) => name.startsWith("draft"))) {
    rmSync(join(storage, leftover), { recursive: true, force: true, maxRetries: 5 });
  }
  const draft = `draft-${process.pid}`;
  const passwordFile = join(storage, `${draft}.password`);
  writeFileSync(passwordFile, password, { mode: 0o600 });
  if (postgres.account) chownSync(passwordFile, postgres.account.uid, postgres.account.gid);
  const flags = [
    `--pgdata=${join(reachable, draft)}`,
    `--username=${USER}`,
    `--pwfile=${join(reachable, `${draft}.password`)}`,
    "--auth=scram-sha-256",
    "--encoding=UTF8",
    "--locale=C",
    `--lc-ctype=${process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8"}`,
  ];
  try {
    await runProgram(withArguments(sibling(postgres, "initdb"), ...flags));
  } catch (error) {
    throw new UserError(`Cannot create the database in ${storage}: ${messageOf(error)}`);
  } finally {
    rmSync(passwordFile);
  }
  renameSync(join(storage, draft), join(storage, "cluster"));
  // Otherwise the start after a power cut could take the database for a leftover draft.
  syncName(join(storage, "cluster"));
}
