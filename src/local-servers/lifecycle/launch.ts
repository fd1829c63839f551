import { once } from "node:events";
import { closeSync, openSync, renameSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "../../common/errors.ts";
import { lastLines, type Program, type Report, spawnProgram } from "../install/program.ts";
import { type Reservation, reserveFirstFree, sparePorts } from "./ports.ts";
import { identifyProcess, isAlive, stopProcess } from "./processes.ts";
import { followLog, logFileOf, type ManagedServer, type ServerState, writeState } from "./server.ts";

const START_TIMEOUT_MINUTES = 5;
const LOG_ROTATION_BYTES = 5_000_000;
const ATTEMPTS = 5;
/** A port was taken at the last moment, or the children of a killed Postgres have not noticed yet. */
const PASSING_FAILURE = /address already in use|shared memory block .* is still in use/i;

/** The server waits for a line on its input, so none ever runs whose process id was not written down first. */
const GATE = ["/bin/sh", "-c", 'umask 077; read -r go && exec "$@" </dev/null', "sh"];

/** Starts a server and waits until it serves. With `keepPorts`, only the previous ports will do. */
export async function launch(
  server: ManagedServer,
  previousPorts: number[],
  keepPorts: boolean,
  report: Report,
): Promise<ServerState> {
  const logFile = logFileOf(server);
  for (let attempt = 1; ; attempt += 1) {
    const reserved: Reservation[] = [];
    try {
      for (const [index, customary] of server.ports.entries()) {
        const previous = previousPorts[index];
        const candidates = keepPorts && previous ? [previous] : [previous, customary, ...sparePorts()];
        reserved.push(await reserveFirstFree(candidates.filter((port) => typeof port === "number")));
      }
      const ports = reserved.map(({ port }) => port);
      const outcome = await runUntilReady(server, await server.prepare(ports, report), ports);
      if ("ready" in outcome) return outcome;
      if (attempt === ATTEMPTS || !(PASSING_FAILURE.test(outcome.log) || server.needsRestart?.(outcome.log))) {
        throw new UserError(`${server.title} ${outcome.failure}. The end of ${logFile}:\n${lastLines(outcome.log)}`);
      }
    } finally {
      for (const reservation of reserved) reservation.release();
    }
    await sleep(attempt * 300);
  }
}

type Failure = { failure: string; log: string };

async function runUntilReady(server: ManagedServer, program: Program, ports: number[]): Promise<ServerState | Failure> {
  const logFile = logFileOf(server);
  if ((statSync(logFile, { throwIfNoEntry: false })?.size ?? 0) > LOG_ROTATION_BYTES) {
    renameSync(logFile, `${logFile}.old`);
  }
  const output = openSync(logFile, "a", 0o600);
  const readLog = followLog(server);
  // Detached, so that a terminal's Ctrl-C reaches the service alone, which drains before it lets go of its servers.
  const child = spawnProgram({ ...program, command: [...GATE, ...program.command] }, output, { detached: true });
  closeSync(output);
  await once(child, "spawn");
  child.unref();
  const state: ServerState = { process: identifyProcess(Number(child.pid)), ports, ready: false };
  try {
    writeState(server.home, state);
    child.stdin?.write("\n");
  } finally {
    child.stdin?.end();
  }

  const deadline = Date.now() + START_TIMEOUT_MINUTES * 60_000;
  for (let log = ""; ; ) {
    await sleep(20);
    const alive = isAlive(state.process);
    const logged = await readLog();
    log += logged;
    if (!alive) return { failure: "stopped while starting", log };
    if (server.needsRestart?.(logged)) {
      await stopProcess(state.process, "SIGKILL");
      return { failure: "could not use its data", log };
    }
    if (server.readyText.test(log)) {
      server.onReady?.();
      writeState(server.home, { ...state, ready: true });
      return { ...state, ready: true };
    }
    if (Date.now() > deadline) {
      await stopProcess(state.process, server.stopSignal);
      return { failure: `was not ready after ${START_TIMEOUT_MINUTES} minutes`, log };
    }
  }
}
