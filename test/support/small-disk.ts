/** A file system of a few megabytes that can really be filled. It lives in a mount namespace, and ends with its holder. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";

export async function createSmallDisk(megabytes: number) {
  const mountPoint = mkdtempSync(join(tmpdir(), "activity-disk-"));
  const flags = process.getuid() === 0 ? ["--mount"] : ["--mount", "--map-root-user"];
  const script = `mount -t tmpfs -o size=${megabytes}m none "$0" && echo mounted && read -r end`;
  const holder = spawn("unshare", [...flags, "sh", "-c", script, mountPoint], { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(holder, "exit");
  expect(String(await Promise.race([once(holder.stdout, "data"), exited]))).toBe("mounted\n");
  const path = `/proc/${holder.pid}/root${mountPoint}`;
  const filler = join(path, "filler");
  return {
    path,
    fill() {
      const megabyte = Buffer.alloc(1024 * 1024);
      expect(() => {
        for (let count = 0; count <= megabytes; count += 1) writeFileSync(filler, megabyte, { flag: "a" });
      }).toThrow("ENOSPC");
    },
    makeRoom: () => rmSync(filler),
    async remove() {
      holder.stdin.end();
      await exited;
      rmdirSync(mountPoint);
    },
  };
}
