import { createHash } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../common/errors.ts";
import { installOnce } from "./cache.ts";
import { fileAt } from "./packages.ts";
import { runTool } from "./program.ts";
import type { Source } from "./provide.ts";

const VERSION = "1.7.0";
const RELEASE_URL = `https://github.com/temporalio/cli/releases/download/v${VERSION}`;
const ARCHIVE = `temporal_cli_${VERSION}_${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}.tar.gz`;
const CHECKSUMS_TIMEOUT_MS = 5_000;
const ARCHIVE_TIMEOUT_MS = 600_000;

export const TEMPORAL_INSTALL_COMMAND =
  process.platform === "darwin"
    ? "brew install temporal"
    : `curl -fL ${RELEASE_URL}/${ARCHIVE} | sudo tar -xz -C /usr/local/bin temporal`;

async function download(url: string, timeoutMs: number): Promise<Buffer> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(timeoutMs) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    throw new Error(`cannot download ${url}: ${messageOf((error instanceof Error && error.cause) || error)}`);
  }
}

/** Temporal's own release, or a mirror of it. */
export function temporalReleaseSource(cache: string, releaseUrl: string = RELEASE_URL): Source {
  const name = "temporal-release";
  async function fill(folder: string): Promise<void> {
    // The small file goes first, so that a closed network costs seconds.
    const checksums = await download(`${releaseUrl}/checksums.txt`, CHECKSUMS_TIMEOUT_MS);
    const archive = await download(`${releaseUrl}/${ARCHIVE}`, ARCHIVE_TIMEOUT_MS);
    if (!checksums.includes(`${createHash("sha256").update(archive).digest("hex")}  ${ARCHIVE}`)) {
      throw new Error(`${ARCHIVE} does not match its published checksum`);
    }
    const file = join(folder, ARCHIVE);
    writeFileSync(file, archive);
    await runTool("tar", "--no-same-owner", "-xzf", file, "-C", folder, "temporal");
    rmSync(file);
  }
  return {
    description: `from ${releaseUrl} into ${cache}`,
    find: () => fileAt("temporal")(join(cache, name), {}),
    install: () => installOnce(cache, name, fill),
  };
}
