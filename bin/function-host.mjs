// Calls the function of one action, for a worker. The request comes on standard input and the report goes to
// descriptor 3, so the function may print what it likes.
import { createWriteStream } from "node:fs";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

// The worker holds a whole number of 2^53 or more as {"$int": digits}. The function gets and returns it as a BigInt.
const toBigInt = (_key, value) =>
  typeof value?.$int === "string" && /^-?\d{16,}$/.test(value.$int) ? BigInt(value.$int) : value;
function fromBigInt(_key, value) {
  if (typeof value !== "bigint") return value;
  return Number.isSafeInteger(Number(value)) ? Number(value) : { $int: `${value}` };
}

const { file, name, input, context } = JSON.parse(await text(process.stdin), toBigInt);
const stop = new AbortController();
process.once("SIGTERM", () => stop.abort());

async function call() {
  const run = (await import(pathToFileURL(file).href))[name];
  if (typeof run !== "function") {
    throw Object.assign(new Error(`its export "${name}" is not a function`), { retryable: false });
  }
  const result = await run(input, { ...context, signal: stop.signal });
  return { returned: typeof result === "string" ? result : (JSON.stringify(result ?? undefined, fromBigInt) ?? "") };
}

const report = await call().catch((error) => ({
  threw: String(error?.message ?? error),
  // The code is stored as a 32-bit integer.
  code: Number.isInteger(error?.code) && Math.abs(error.code) < 2 ** 31 ? error.code : undefined,
  final: error?.retryable === false,
}));
// Timers and sockets that the function has left open must not keep the step going.
createWriteStream("", { fd: 3 }).end(JSON.stringify(report), () => process.exit());
