/** Calls the functions of `capped-process.ts` in a process that has little memory, and is killed if it hangs. */
import { type ChildProcess, fork } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { afterAll, beforeAll, expect } from "vitest";

const HEAP_MIB = 384;
/** Buffers lie outside the heap. */
const RESIDENT_MIB = 1024;
/** A guard against a hang, and no measure of speed. */
const KILL_AFTER_MS = 40_000;

/** One process serves all the calls of a test file, and one that died is replaced. An error comes back as its message. */
export function cappedProcess() {
  const folder = mkdtempSync(join(tmpdir(), "capped-"));
  const script = join(folder, "capped-process.mjs");
  let child: ChildProcess | undefined;

  beforeAll(async () => {
    // Lazily loaded libraries and the built-in event types are found from there.
    const define = { "import.meta.url": JSON.stringify(pathToFileURL("src/package-root.ts")) };
    const entryPoints = ["test/support/capped-process.ts"];
    const banner = { js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);' };
    await build({ entryPoints, outfile: script, bundle: true, platform: "node", format: "esm", banner, define });
  });
  afterAll(() => {
    child?.kill("SIGKILL");
    rmSync(folder, { recursive: true });
  });

  return async (name: string, ...args: unknown[]) => {
    if (!child?.connected) {
      child = fork(script, { execArgv: [`--max-old-space-size=${HEAP_MIB}`], serialization: "advanced" });
    }
    const running = child;
    const timer = setTimeout(() => running.kill("SIGKILL"), KILL_AFTER_MS);
    const { result, peakMib } = await new Promise<any>((resolve, reject) => {
      running.once("message", resolve).send({ name, args });
      running.once("exit", (code, signal) => reject(new Error(`${name} hung or crashed: ${signal ?? code}`)));
    }).finally(() => {
      clearTimeout(timer);
      running.removeAllListeners("exit");
    });
    expect(peakMib).toBeLessThan(RESIDENT_MIB);
    return result;
  };
}
