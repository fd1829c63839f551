import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import which from "which";

/** Receives one line of progress for the user. */
export type Report = (line: string) => void;

export interface Program {
  command: string[];
  /** Its whole environment besides PATH: a server inherits neither our secrets nor settings meant for its clients. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  account?: { uid: number; gid: number };
  /** A folder that the program can reach as `HANDED_FOLDER`, even if its account may not enter those above it. */
  handedFolder?: string;
}

export const HANDED_FOLDER = "/proc/self/fd/3";

/** Where packages put programs that are often not on PATH. */
const SYSTEM_FOLDERS = ["/usr/local/sbin", "/usr/sbin", "/opt/homebrew/bin", "/usr/local/bin"];

export function findOnPath(name: string): string | undefined {
  return which.sync(name, { nothrow: true, path: [process.env.PATH, ...SYSTEM_FOLDERS].join(delimiter) }) ?? undefined;
}

export async function programOnPath(name: string): Promise<Program | undefined> {
  const file = findOnPath(name);
  return file ? { command: [resolve(file)] } : undefined;
}

export function withArguments(program: Program, ...args: string[]): Program {
  return { ...program, command: [...program.command, ...args] };
}

/** Another program of the same installation, run in the same way. */
export function sibling(program: Program, name: string): Program {
  return { ...program, command: [join(dirname(program.command[0] ?? ""), name)] };
}

export function spawnProgram(program: Program, output: number | "pipe", options: SpawnOptions = {}): ChildProcess {
  const [file = "", ...args] = program.command;
  const handed = program.handedFolder ? [openSync(program.handedFolder, "r")] : [];
  try {
    return spawn(file, args, {
      cwd: program.cwd ?? "/",
      env: { PATH: process.env.PATH, ...program.env },
      stdio: ["pipe", output, output, ...handed],
      ...program.account,
      ...options,
    });
  } finally {
    for (const descriptor of handed) closeSync(descriptor);
  }
}

/** Runs a program to its end and returns all that it printed. */
export async function runProgram(program: Program): Promise<string> {
  const child = spawnProgram(program, "pipe");
  let output = "";
  child.stdin?.end();
  for (const stream of [child.stdout, child.stderr]) {
    stream?.setEncoding("utf8").on("data", (text: string) => {
      output += text;
    });
  }
  const [status, signal] = await once(child, "close");
  if (status !== 0) throw new Error(`${program.command[0]} ended with ${status ?? signal}:\n${lastLines(output)}`);
  return output;
}

/** Runs one of the system's tools with the user's environment, where proxies and certificates are set. */
export function runTool(...command: string[]): Promise<string> {
  return runProgram({ command, env: { ...process.env, LC_ALL: "C" } });
}

export function lastLines(text: string): string {
  return text.trim().split("\n").slice(-12).join("\n").replace(/^/gm, "    ");
}
