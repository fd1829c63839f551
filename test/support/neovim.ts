/** A real Neovim, installed if need be. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { cacheFolder } from "../../src/local-servers/install/cache.ts";
import { aptSource } from "../../src/local-servers/install/packages.ts";
import { programOnPath } from "../../src/local-servers/install/program.ts";
import { alreadyInstalled, provide } from "../../src/local-servers/install/provide.ts";

function unpackedNeovim(cache: string) {
  return aptSource(cache, ["neovim", "neovim-runtime"], async (folder, env) => {
    const file = join(folder, "usr/bin/nvim");
    if (!existsSync(file)) return undefined;
    // It would look for its own files, and later versions for LPeg, in the system's folders.
    const modules = env.LD_LIBRARY_PATH.split(":").map((path) => join(path, "lua/5.1/?.so"));
    const own = { VIMRUNTIME: join(folder, "usr/share/nvim/runtime"), LUA_CPATH: `${modules.join(";")};;` };
    return { command: [file], env: { ...env, ...own } };
  });
}

export function provideNeovim() {
  const sources = [alreadyInstalled(() => programOnPath("nvim")), unpackedNeovim(cacheFolder(process.env))];
  return provide("Neovim", sources, "Put `nvim` on PATH.", console.log);
}
