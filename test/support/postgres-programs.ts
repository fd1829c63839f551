/** A real PgBouncer, and real client programs of a later Postgres, installed as the product installs its servers. */
import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { postgresAccount } from "../../src/local-servers/install/account.ts";
import { cacheFolder, installOnce, withCacheLock } from "../../src/local-servers/install/cache.ts";
import { emulatedSource, isEmulated } from "../../src/local-servers/install/emulation.ts";
import { aptSource, condaSource, fileAt, homebrewSource } from "../../src/local-servers/install/packages.ts";
import { findOnPath, programOnPath, runTool, withArguments } from "../../src/local-servers/install/program.ts";
import { alreadyInstalled, provide } from "../../src/local-servers/install/provide.ts";
import { share } from "../../src/local-servers/lifecycle/share.ts";
import { managedSettings } from "./managed-settings.ts";

const cache = cacheFolder(managedSettings(tmpdir()).variables);

/** In front of the database, which it offers once in each pool mode, under that mode's name. */
export async function startPgBouncer(databaseUrl: string) {
  const { hostname, port, username, password, pathname } = new URL(databaseUrl);
  const folder = mkdtempSync(join(tmpdir(), "activity-pgbouncer-"));
  const onPath = () => programOnPath("pgbouncer");
  const sources = [
    alreadyInstalled(onPath),
    aptSource(cache, ["pgbouncer"], fileAt("usr/sbin/pgbouncer")),
    homebrewSource(cache, "pgbouncer", onPath),
  ];
  const lease = await share(
    {
      title: "PgBouncer",
      home: join(folder, "data", "pgbouncer"),
      ports: [null],
      readyText: /process up/,
      stopSignal: "SIGKILL",
      async prepare([listenPort], report) {
        const server = `host=${hostname} port=${port} dbname=${pathname.slice(1)}`;
        // It does not run as root, so another account has to read these.
        chmodSync(folder, 0o711);
        const write = (name: string, text: string) => {
          writeFileSync(join(folder, name), text);
          chmodSync(join(folder, name), 0o644);
          return join(folder, name);
        };
        const configuration = `[databases]
session = ${server} pool_mode=session
transaction = ${server} pool_mode=transaction
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${listenPort}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = ${write("users.txt", `"${username}" "${password}"\n`)}
`;
        const program = await provide("PgBouncer", sources, "Put pgbouncer on PATH.", report);
        const account = await postgresAccount(cache, report);
        return withArguments({ ...program, account }, write("pgbouncer.ini", configuration));
      },
    },
    console.error,
  );
  return {
    urlOf: (database: string) => `postgresql://${username}:${password}@127.0.0.1:${lease.ports[0]}/${database}`,
    async remove() {
      await lease.release();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** A folder for PATH with the `pg_dump`, `pg_restore` and `psql` of Postgres 17. Scripts for it may go in `scratch`. */
export async function clientsOf17(scratch: string) {
  const spec = "postgresql=17";
  const sources = [condaSource(cache, spec, fileAt("bin/pg_dump")), emulatedSource(cache, spec, "pg_dump")];
  const found = await provide("Postgres 17", sources, "Put micromamba on PATH.", console.error);
  if (!isEmulated(found)) return dirname(found.command[0]);

  // An emulated source has the programs alone, and these need their libraries.
  const name = "conda-postgresql-17-linux-64-whole";
  const conda = String(findOnPath("micromamba") ?? findOnPath("mamba") ?? findOnPath("conda"));
  const flags = ["--yes", "--override-channels", "--channel", "conda-forge", "--platform", "linux-64", spec];
  await installOnce(cache, name, async (folder) => {
    await withCacheLock(cache, "conda", () => runTool(conda, "create", "--prefix", join(folder, "env"), ...flags));
  });
  const folder = join(scratch, "bin");
  mkdirSync(folder, { recursive: true });
  for (const program of ["pg_dump", "pg_restore", "psql"]) {
    const command = [...found.command.slice(0, -1), join(cache, name, "env/bin", program)].map((word) => `'${word}'`);
    const script = `#!/bin/sh\nLD_LIBRARY_PATH='${found.env?.LD_LIBRARY_PATH ?? ""}' exec ${command.join(" ")} "$@"\n`;
    writeFileSync(join(folder, program), script, { mode: 0o755 });
  }
  return folder;
}
