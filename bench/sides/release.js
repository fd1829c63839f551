import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { inProject } from "../lib/product.js";
import { peerFolder } from "./install.js";

const VERSION = "0.1.0";
const COMMIT = "1c172dcd300d255143eaeb85c15a7978ade3f16b";

/** Builds the first release from the repository's history, unless that has been done. */
export async function installRelease() {
  const folder = peerFolder(`release-${VERSION}`);
  if (!existsSync(join(folder, "dist/workflows.js"))) {
    console.log(`Building ${VERSION} in ${folder}…`);
    mkdirSync(folder, { recursive: true });
    await execa("git", ["archive", COMMIT], { cwd: inProject(""), buffer: false }).pipe("tar", ["-xC", folder]);
    await execa("make", ["build"], { cwd: folder, timeout: 1_800_000 });
  }
  return { name: VERSION, folder, bin: join(folder, "bin/activity-core.js") };
}
