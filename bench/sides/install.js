import { copyFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { inProject } from "../lib/product.js";

export function peerFolder(name) {
  return resolve(process.env.BENCH_PEERS_DIR || inProject("bench/peers"), name);
}

/** Installs a peer from its own lock file, unless that has been done. Gives its folder and version. */
export async function installPeer(name) {
  const source = inProject(`bench/peers/${name}`);
  const folder = peerFolder(name);
  const lock = join(source, "package-lock.json");
  const installedLock = join(folder, "node_modules/.bench-lock.json");
  if (!existsSync(installedLock) || !readFileSync(installedLock).equals(readFileSync(lock))) {
    console.log(`Installing ${name} in ${folder}…`);
    mkdirSync(folder, { recursive: true });
    for (const file of ["package.json", "package-lock.json", ".npmrc"]) {
      if (folder !== source) copyFileSync(join(source, file), join(folder, file));
    }
    await execa("npm", ["ci", "--ignore-scripts", "--no-audit", "--no-fund"], { cwd: folder, timeout: 1_800_000 });
    copyFileSync(lock, installedLock);
  }
  const { version } = JSON.parse(readFileSync(join(folder, "node_modules", name, "package.json"), "utf8"));
  return { folder, version };
}

/** A peer that cannot be installed or started is reported with the reason, and the row goes on without it. */
export function unlessUnavailable(report, name, starting) {
  return starting.catch((error) => {
    report.fault(`${name} cannot be run here, and is left out: ${error.message}`);
    return [];
  });
}
