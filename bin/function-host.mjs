// Calls the function of one action, for a worker. The request comes on standard input and the report goes to
// descriptor 3, so the function may print what it likes.
import { createWriteStream } from "node:fs";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const { file, name, input, context } = await json(process.stdin);
const stop = new AbortController();
process.once("SIGTERM", () => stop.abort());

async function call() {
  const run = (await import(pathToFileURL(file).href))[name];
  if (typeof run !== "function") {
    throw Object.assign(new Error(`its export "${name}" is not a function`), { retryable: false });
  }
  const result = await run(input, { ...context, signal: stop.signal });
  return { returned: typeof result === "string" ? result : (JSON.stringify(result ?? undefined) ?? "") };
}

const report = await call().catch((error) => ({
  threw: String(error?.message ?? error),
  // The code is stored as a 32-bit integer.
  code: Number.isInteger(error?.code) && Math.abs(error.code) < 2 ** 31 ? error.code : undefined,
  final: error?.retryable === false,
}));
// Timers and sockets that the function has left open must not keep the step going.
createWriteStream("", { fd: 3 }).end(JSON.stringify(report), () => process.exit());
