/** `connect` for an event source that the service reads, such as the tables of a Postgres database. */
import { UserError } from "../common/errors.ts";
import { suggestion } from "../common/nearest.ts";
import type { Settings } from "../config/settings.ts";
import type { EventSourceKind } from "../event-sources/kind.ts";
import { type Connecting, type Connection, readerModuleOf } from "../event-sources/reader.ts";
import { readSourcesOf } from "../event-sources/registry.ts";
import { eventTypeFolders, readEventTypes } from "../language/events/registry.ts";

/** It goes by the files, so that it can come before the first sync. */
export async function connectionTo(
  kind: EventSourceKind,
  request: Omit<Connecting, "source">,
  settings: Settings,
): Promise<Connection> {
  const { name, remove } = request;
  const { eventTypes, problems } = readEventTypes(eventTypeFolders(settings));
  const error = problems.find(({ severity }) => severity === "error");
  // What a broken file asks for would be taken for no longer wanted, and be removed.
  if (error && !remove) {
    throw new UserError(
      `Nothing was changed, since an event type has an error. ${error.file}:${error.line}: ${error.message}`,
    );
  }
  const sources = readSourcesOf(new Map(eventTypes.map((one) => [one.type, one]))).filter((one) => one.kind === kind);
  const names = sources.map(({ mappings }) => mappings[0].mapping.source);
  const source = sources[names.indexOf(name)];
  if (!source && !remove) {
    const cure = suggestion(name, names) || ".";
    throw new UserError(`No event type has a mapping with "source: ${name}" and "${kind.name}"${cure}`, "not_found");
  }
  const { connect } = await readerModuleOf(kind);
  if (!connect) throw new UserError(`A ${kind.name} needs nothing set up.`, "invalid");
  return connect({ ...request, source }, settings);
}
