import { execa } from "execa";
import { packagePath } from "../../src/common/package-root.ts";
import { COMMAND_FLAGS } from "./node-flags.ts";

/** Runs the built command in a folder, for tests that need neither NATS nor Temporal. */
export async function command(root: string, variables: Record<string, string>, ...args: string[]) {
  const { PATH, ACTIVITY_CACHE_DIR, XDG_CACHE_HOME, HOME } = process.env;
  const env = { PATH, ACTIVITY_CACHE_DIR, XDG_CACHE_HOME, HOME, ...variables };
  const options = { cwd: root, env, extendEnv: false, reject: false };
  const { exitCode, stdout, stderr } = await execa(
    process.execPath,
    [...COMMAND_FLAGS, packagePath("bin/activity-core.js"), ...args],
    options,
  );
  return { code: exitCode, stdout, stderr };
}
