/** Somebody at a terminal who follows a page of the manual: saves its files, types its commands and reads their output. */
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { execa, type ResultPromise } from "execa";
import { expect } from "vitest";
import { type Block, commandsOf, shows } from "./pages.ts";

interface Surroundings {
  cwd: string;
  variables: Record<string, string | undefined>;
  /** The folder that has `activity-core`. */
  bin: string;
  /** By the page's made-up names and addresses, the real ones. */
  names: Record<string, string>;
}

export function createReader({ cwd, variables, bin, names }: Surroundings) {
  const real = (text: string) => Object.entries(names).reduce((so, [ours, it]) => so.replaceAll(ours, it), text);
  const madeUp = (text: string) => Object.entries(names).reduce((so, [ours, it]) => so.replaceAll(it, ours), text);
  const env = { ...variables, PATH: `${bin}:${process.env.PATH}` };
  let service: ResultPromise | undefined;

  function save(file: string, text: string) {
    mkdirSync(dirname(join(cwd, file)), { recursive: true });
    writeFileSync(join(cwd, file), real(text));
  }

  function edit(file: string, diff: string) {
    const side = (sign: string) => diff.replace(/^(.)(.*\n)/gm, (_, mark, line) => (mark === sign ? line : ""));
    const text = madeUp(readFileSync(join(cwd, file), "utf8"));
    expect(text).toContain(side("-"));
    save(file, text.split(side("-")).join(side("+")));
  }

  const sh = (script: string) => execa("sh", ["-c", script], { cwd, env, extendEnv: false, reject: false });

  /** In a terminal of its own. Gives what it has printed by the time that it is ready. */
  async function serve(command: string) {
    service = sh(`exec ${command} 2>&1`);
    let printed = "";
    await new Promise<void>((resolve, reject) => {
      service.stdout.on("data", (chunk) => {
        printed += chunk;
        if (process.env.TEST_LOGS) process.stderr.write(chunk);
        if (printed.includes("activity-core is ready")) resolve();
      });
      void service.then(() => reject(new Error(`${command} ended:\n${printed}`)));
    });
    return printed;
  }

  /** Gives what it prints. It has to fail if the page shows an error, and to succeed otherwise. */
  async function type(command: string, shown = "") {
    if (command === "activity-core start") return serve(command);
    const { stdout, stderr, exitCode } = await sh(`{ ${real(command)}\n} 2>&1; code=$?; pwd >&2; exit $code`);
    cwd = stderr;
    expect.soft(exitCode, `${command}\n${stdout}`).toBe(shown.includes("error:") ? 1 : 0);
    return stdout;
  }

  /** Does what a block says, and gives what its last command printed. A block that it cannot follow fails the test. */
  async function follow(block: Block) {
    const { kind, file, text, where } = block;
    if (file && (kind === "markdown" || kind === "ini")) return save(file, text);
    if (file && kind === "diff") return edit(file, text);
    if (kind !== "console") throw new Error(`No test runs the block at ${where}.`);
    let printed = "";
    for (const { command, output } of commandsOf(block)) {
      printed = madeUp(await type(command, output));
      if (!shows(output, printed)) expect.soft(printed, `${where}: ${command}`).toBe(output);
    }
    return printed;
  }

  async function leave() {
    service?.kill("SIGKILL");
    await service;
  }

  return { follow, type, leave, cwd: () => cwd };
}
