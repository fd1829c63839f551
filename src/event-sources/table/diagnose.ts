/** A table source, as `doctor` sees it. It asks the user's database itself, so it also answers while the service is down. */
import { formatDuration, SECOND } from "../../common/duration.ts";
import { type Finding, failed, ok, warning } from "../../common/finding.ts";
import type { Settings } from "../../config/settings.ts";
import type { Database } from "../../store/database.ts";
import { installationId } from "../../store/source-readers.ts";
import type { ReadSource } from "../registry.ts";
import { URL_PREFIX, urlVariable, withDatabase } from "./database.ts";
import { inspect } from "./inspect.ts";
import type { TableMapping } from "./kind.ts";
import { layoutOfSource } from "./layout.ts";
import { MAX_COUNTED, Outbox } from "./outbox.ts";

/** A reader takes a change within a second, so an older or a longer backlog is not just on its way. */
const USUAL = { seconds: 10, changes: 1000 };

export function diagnose(
  source: ReadSource<TableMapping>,
  settings: Settings,
  db: Database | null,
): Promise<Finding[]> {
  const layout = layoutOfSource(source);
  return withDatabase(layout.source, settings, async (database) => {
    const { schema, mismatches, faults } = await inspect(database, layout);
    const findings = [...mismatches, ...faults].map((text) => failed(text));
    if (!schema) return findings;
    const outbox = new Outbox(database, layout, schema);
    const backlog = await outbox.backlog();
    const installation = db && (await installationId(db).catch(() => null));
    findings.push(...outbox.troubles(backlog, installation).map((text) => failed(text)));

    const { waiting, oldestSeconds } = backlog;
    const count = `Changes in the outbox: ${waiting >= MAX_COUNTED ? "at least " : ""}${waiting}`;
    if (oldestSeconds > USUAL.seconds || waiting > USUAL.changes) {
      const age = formatDuration(Math.max(oldestSeconds, 1) * SECOND);
      findings.push(
        warning(`${count}, the oldest for ${age}. It grows unless the ingest and router roles are running.`),
      );
    }
    return findings.length > 0 ? findings : [ok(`The triggers are in place. ${count}.`)];
  });
}

export function leftovers(sources: ReadSource<TableMapping>[], { variables }: Settings): Finding[] {
  const used = sources.map(({ mappings }) => urlVariable(mappings[0].mapping.source));
  const cure =
    "If its triggers are still there, their outbox grows: run `connect postgres SOURCE --remove`, and unset it.";
  return Object.keys(variables)
    .filter((name) => name.startsWith(URL_PREFIX) && !used.includes(name))
    .map((name) => warning(`${name} is set, but no event type has that source. ${cure}`));
}
