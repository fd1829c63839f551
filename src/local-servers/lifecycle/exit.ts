export const FATAL_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const cleanups = new Set<() => void>();

function runCleanups(): void {
  for (const cleanup of cleanups) cleanup();
  cleanups.clear();
  stopListening();
}

function onSignal(signal: NodeJS.Signals): void {
  // Another listener means that the program shuts down in its own order, and still needs its servers.
  if (process.listenerCount(signal) > 1) return;
  runCleanups();
  process.kill(process.pid, signal);
}

function stopListening(): void {
  process.off("exit", runCleanups);
  for (const signal of FATAL_SIGNALS) process.off(signal, onSignal);
}

/** Runs `cleanup` if this process exits, or dies of a signal that it does not handle. Returns a way to cancel that. */
export function beforeDeath(cleanup: () => void): () => void {
  if (cleanups.size === 0) {
    process.on("exit", runCleanups);
    // First in line, because a `once` listener that ran earlier would no longer be counted.
    for (const signal of FATAL_SIGNALS) process.prependListener(signal, onSignal);
  }
  cleanups.add(cleanup);
  return () => {
    cleanups.delete(cleanup);
    if (cleanups.size === 0) stopListening();
  };
}
