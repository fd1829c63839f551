/** The package managers that programs are installed from. None of them leaves a service running. */
import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { machine } from "node:os";
import { join } from "node:path";
import { installOnce, withCacheLock } from "./cache.ts";
import { findOnPath, type Program, runTool } from "./program.ts";
import type { Source } from "./provide.ts";

/** Looks for the program in the folder that a package was installed in. */
type Locate = (folder: string, env: NodeJS.ProcessEnv) => Promise<Program | undefined>;

export function fileAt(...path: string[]): Locate {
  return async (folder, env) => {
    const file = join(folder, ...path);
    return existsSync(file) ? { command: [file], env } : undefined;
  };
}

/**
 * Debian's or Ubuntu's packages, unpacked into the cache with the libraries that the system lacks. That needs no
 * privileges and runs none of their scripts, which would start a system-wide server.
 */
export function aptSource(cache: string, packages: [string, ...string[]], locate: Locate): Source {
  const name = `apt-${packages[0]}`;
  const folder = join(cache, name);
  const libraries = ["usr/lib", "lib"].map((path) => join(folder, path, `${machine()}-linux-gnu`));
  return {
    description: `from the system's packages (${packages.join(", ")}) into ${cache}`,
    find: () => locate(folder, { LD_LIBRARY_PATH: libraries.join(":") }),
    install: findOnPath("apt-get") ? () => installOnce(cache, name, (draft) => unpack(packages, draft)) : undefined,
  };
}

async function unpack(packages: string[], folder: string): Promise<void> {
  const scratch = join(folder, "apt");
  const [lists, archives] = [join(scratch, "lists"), join(scratch, "archives")];
  for (const path of [lists, archives]) mkdirSync(join(path, "partial"), { recursive: true });
  const options = [
    `Dir::State::Lists=${lists}`,
    `Dir::Cache=${scratch}`,
    `Dir::Cache::Archives=${archives}`,
    "Debug::NoLocking=true",
    "Acquire::http::Timeout=20",
  ].flatMap((option) => ["-o", option]);
  await runTool("apt-get", ...options, "-qq", "update");
  const flags = ["-qq", "--download-only", "--reinstall", "--no-install-recommends"];
  await runTool("apt-get", ...options, "install", ...flags, ...packages);
  for (const archive of readdirSync(archives).filter((file) => file.endsWith(".deb"))) {
    await runTool("dpkg-deb", "--extract", join(archives, archive), folder);
  }
  rmSync(scratch, { recursive: true });
}

/** Homebrew installs into its own folders, where `find` must look. */
export function homebrewSource(cache: string, formula: string, find: Source["find"]): Source {
  const brew = process.getuid?.() === 0 ? undefined : findOnPath("brew");
  return {
    description: `with Homebrew (${formula})`,
    find,
    install: brew ? () => withCacheLock(cache, "homebrew", () => runTool(brew, "install", formula)) : undefined,
  };
}

/** A package from conda-forge. With `platform`, that platform's build alone, without its dependencies. */
export function condaSource(cache: string, spec: string, locate: Locate, platform?: string): Source {
  const name = ["conda", spec.replace("=", "-"), ...(platform ? [platform] : [])].join("-");
  const conda = findOnPath("micromamba") ?? findOnPath("mamba") ?? findOnPath("conda");
  const flags = ["--yes", "--override-channels", "--channel", "conda-forge"];
  if (platform) flags.push("--platform", platform, "--no-deps");
  async function create(tool: string, folder: string): Promise<void> {
    // Two at once would contend for conda's own package cache.
    await withCacheLock(cache, "conda", () => runTool(tool, "create", "--prefix", join(folder, "env"), ...flags, spec));
  }
  return {
    description: `from conda-forge (${spec}) into ${cache}`,
    find: () => locate(join(cache, name, "env"), {}),
    install: conda ? () => installOnce(cache, name, (folder) => create(conda, folder)) : undefined,
  };
}

/** The command that installs a package by hand on this machine. */
export function installCommand(names: { apt: string; dnf: string; brew: string }): string {
  if (process.platform === "darwin") return `brew install ${names.brew}`;
  const sudo = process.getuid?.() === 0 ? "" : "sudo ";
  if (findOnPath("dnf")) return `${sudo}dnf install ${names.dnf}`;
  if (findOnPath("pacman")) return `${sudo}pacman -S ${names.apt}`;
  if (findOnPath("apk")) return `${sudo}apk add ${names.apt}`;
  return `${sudo}apt-get update && ${sudo}apt-get install ${names.apt}`;
}
