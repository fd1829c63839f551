import { refuse } from "../../common/errors.ts";
import type { Finding } from "../../common/finding.ts";
import { loadSettings } from "../../config/settings.ts";
import type { Connection } from "../../event-sources/reader.ts";
import { EVENT_SOURCES } from "../../event-sources/registry.ts";
import { FATAL_SIGNALS } from "../../local-servers/lifecycle/exit.ts";
import { connectForge } from "../../operations/connect.ts";
import { connectionTo } from "../../operations/connect-source.ts";
import type { Database } from "../../store/database.ts";
import { type JsonOption, print } from "../output.ts";
import { withStore } from "../store.ts";

const MAX_WAIT_SECONDS = 3600;

export async function connectCommand(
  forge: string,
  name: string,
  options: JsonOption & { wait: number; remove?: boolean; print?: boolean },
): Promise<void> {
  if (!(options.wait > 0 && options.wait <= MAX_WAIT_SECONDS)) {
    refuse(`--wait takes a number of seconds, at most ${MAX_WAIT_SECONDS}.`);
  }
  const stop = new AbortController();
  const request = {
    name,
    waitMs: Math.round(options.wait * 1000),
    remove: options.remove === true,
    signal: stop.signal,
  };
  const kind = EVENT_SOURCES.find(({ connectsAs }) => connectsAs === forge);
  const source = kind && (await connectionTo(kind, request, loadSettings()));
  if (options.print) {
    if (!source) refuse("--print gives the SQL of a table source, and a forge has none.");
    return print(options, { sql: await source.script() }, ({ sql }) => sql);
  }

  const report = await withStore(({ db }, settings) => {
    // Ctrl-C ends the wait instead of the process, so that the temporary webhook or the test change is still removed.
    for (const signal of FATAL_SIGNALS) process.once(signal, () => stop.abort());
    return source ? reportOn(source, db) : connectForge(settings, db, { forge, ...request });
  });
  print(options, report, ({ findings }) =>
    findings.map(({ status, message }) => `${status.padEnd(8)} ${message}`).join("\n"),
  );
  if (!report.ok) process.exitCode = 1;
}

async function reportOn(source: Connection, db: Database): Promise<{ ok: boolean; findings: Finding[] }> {
  const findings = await source.run(db);
  return { ok: findings.every(({ status }) => status !== "failed"), findings };
}
