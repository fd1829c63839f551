import { existsSync } from "node:fs";
import { join } from "node:path";
import { aptSource, condaSource, fileAt } from "./packages.ts";
import { findOnPath, type Program, withArguments } from "./program.ts";
import type { Source } from "./provide.ts";

const X86_LIBRARIES = "usr/x86_64-linux-gnu";

async function emulatorIn(folder: string, env: NodeJS.ProcessEnv): Promise<Program | undefined> {
  const unpacked = join(folder, "usr/bin/qemu-x86_64");
  const qemu = existsSync(unpacked) ? unpacked : findOnPath("qemu-x86_64");
  const libraries = join(folder, X86_LIBRARIES);
  return qemu && existsSync(join(libraries, "lib")) ? { command: [qemu, "-L", libraries], env } : undefined;
}

export function isEmulated(program: Program): boolean {
  return program.command[0]?.endsWith("qemu-x86_64") ?? false;
}

/** The last resort on Linux with another processor: conda-forge's x86-64 build, run by QEMU. */
export function emulatedSource(cache: string, condaPackage: string, programName: string): Source {
  const build = condaSource(cache, condaPackage, fileAt("bin", programName), "linux-64");
  const qemu = aptSource(cache, ["qemu-user", "libc6-amd64-cross"], emulatorIn);
  const findEmulator = async (): Promise<Program | undefined> => (await emulatorIn("/", {})) ?? qemu.find();

  async function install(): Promise<void> {
    if (!(await findEmulator())) await qemu.install?.();
    await build.install?.();
  }

  return {
    description: `for x86-64 ${build.description}, with qemu-user and libc6-amd64-cross if they are missing`,
    async find() {
      const [emulator, program] = [await findEmulator(), await build.find()];
      return emulator && program && withArguments(emulator, ...program.command);
    },
    install: process.platform === "linux" && process.arch !== "x64" && build.install ? install : undefined,
  };
}
