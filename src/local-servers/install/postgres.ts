import { existsSync, readdirSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT_CACHE } from "./cache.ts";
import { aptSource, condaSource, homebrewSource, installCommand } from "./packages.ts";
import { findOnPath, type Program, type Report, runProgram, withArguments } from "./program.ts";
import { alreadyInstalled, provide, type Source } from "./provide.ts";

const OLDEST_VERSION = 13;
const HOMEBREW_VERSION = "17";

/** The `bin` folders of the entries of `parent` that match, the newest version first. */
function versionedFolders(parent: string, pattern: RegExp): string[] {
  const names = existsSync(parent) ? readdirSync(parent).filter((name) => pattern.test(name)) : [];
  return names.sort((a, b) => (a < b ? 1 : -1)).map((name) => join(parent, name, "bin"));
}

export function systemFolders(): string[] {
  const onPath = findOnPath("postgres");
  return [
    ...(onPath ? [dirname(realpathSync(onPath))] : []),
    ...versionedFolders("/usr/lib/postgresql", /^\d+$/),
    ...versionedFolders("/usr", /^pgsql-\d+$/),
    ...["/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew"].flatMap((prefix) =>
      versionedFolders(join(prefix, "opt"), /^postgresql(@\d+)?$/),
    ),
  ];
}

/** Data can be read only by the major version that wrote it, so with `version` no other will do. */
export function providePostgres(
  cache: string,
  version: string | undefined,
  account: Program["account"],
  report: Report,
): Promise<Program> {
  async function firstUsable(folders: string[], env: NodeJS.ProcessEnv = {}): Promise<Program | undefined> {
    for (const folder of folders) {
      const program: Program = { command: [join(folder, "postgres")], env, account };
      const major = /\) (\d+)/.exec(await runProgram(withArguments(program, "--version")).catch(() => ""))?.[1];
      if (version ? major === version : Number(major) >= OLDEST_VERSION) return program;
    }
    return undefined;
  }
  const inSystem = (): Promise<Program | undefined> => firstUsable(systemFolders());
  const apt = (name: string): Source =>
    aptSource(cache, [name], (folder, env) =>
      firstUsable(versionedFolders(join(folder, "usr/lib/postgresql"), /^\d+$/), env),
    );
  const conda = (spec: string): Source => condaSource(cache, spec, (folder) => firstUsable([join(folder, "bin")]));
  const names = {
    apt: version ? `postgresql-${version}` : "postgresql",
    dnf: "postgresql-server",
    brew: `postgresql@${version ?? HOMEBREW_VERSION}`,
  };
  const sources = [
    alreadyInstalled(inSystem),
    // What the first start installed, before the data had a version.
    alreadyInstalled(apt("postgresql").find),
    alreadyInstalled(conda("postgresql").find),
    apt(names.apt),
    homebrewSource(cache, names.brew, inSystem),
    conda(version ? `postgresql=${version}` : "postgresql"),
  ];
  const title = version ? `Postgres ${version} (the version of the data)` : "Postgres";
  const rootHint =
    account && cache !== ROOT_CACHE
      ? `As root, every account must be able to enter ${cache} and the folders above it.\n`
      : "";
  const cure = `${rootHint}Set DATABASE_URL to a server that you have, or run: ${installCommand(names)}`;
  return provide(title, sources, cure, report);
}
