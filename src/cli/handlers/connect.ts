import { UserError } from "../../language/errors.ts";
import { type ConnectRequest, connectForge } from "../../operations/connect.ts";
import { FATAL_SIGNALS } from "../../services/lifecycle/exit.ts";
import { type JsonOption, print } from "../output.ts";
import { withStore } from "../store.ts";

const MAX_WAIT_SECONDS = 3600;

export async function connect(
  forge: ConnectRequest["forge"],
  name: string,
  options: JsonOption & { wait: number; remove?: boolean },
): Promise<void> {
  if (!(options.wait > 0 && options.wait <= MAX_WAIT_SECONDS)) {
    throw new UserError(`--wait takes a number of seconds, at most ${MAX_WAIT_SECONDS}.`, "invalid");
  }
  const waitMs = Math.round(options.wait * 1000);
  const report = await withStore(({ db }, settings) => {
    // Ctrl-C ends the wait instead of the process, so that the temporary webhook is still removed.
    const stop = new AbortController();
    for (const signal of FATAL_SIGNALS) process.once(signal, () => stop.abort());
    return connectForge(settings, db, { forge, name, waitMs, remove: options.remove, signal: stop.signal });
  });
  print(options, report, ({ findings }) =>
    findings.map(({ status, message }) => `${status.padEnd(8)} ${message}`).join("\n"),
  );
  if (!report.ok) process.exitCode = 1;
}
