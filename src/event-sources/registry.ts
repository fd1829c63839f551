/** The ways in which payloads arrive. All of them then go through a `mapping` fence. */
import { groupBy } from "../common/group-by.ts";
import { memoizeWeakly } from "../common/memoize.ts";
import type { EventType } from "../language/event.ts";
import type { Mapping } from "../language/events/mapping-fence.ts";
import type { EventSourceKind, TypedMapping } from "./kind.ts";
import { poll } from "./poll/kind.ts";
import { table } from "./table/kind.ts";
import { webhook } from "./webhook/kind.ts";

export const EVENT_SOURCES: readonly EventSourceKind[] = [poll, table, webhook];

export function kindOf(mapping: Mapping): EventSourceKind {
  return EVENT_SOURCES.find(({ name }) => Object(mapping)[name] !== undefined) ?? webhook;
}

/** Any other mapping's payloads are fetched by the service, and nobody can send one. */
export function takesWebhooks(mapping: Mapping): boolean {
  return kindOf(mapping) === webhook;
}

/** Something that the service reads, and the mappings that it feeds. */
export interface ReadSource<Own extends Mapping = Mapping> {
  /** Its kind's name and the reader's, such as `table crm`. */
  id: string;
  kind: EventSourceKind;
  mappings: [TypedMapping<Own>, ...TypedMapping<Own>[]];
}

/** Made once for each set of event types, which must therefore be replaced rather than changed. */
export const mappingsOf = memoizeWeakly((eventTypes: ReadonlyMap<string, EventType>): TypedMapping[] =>
  [...eventTypes.values()].flatMap((eventType) => eventType.mappings.map((mapping) => ({ eventType, mapping }))),
);

export function readSourceId(mapping: Mapping): string | undefined {
  const kind = kindOf(mapping);
  return kind.readerName && `${kind.name} ${kind.readerName(mapping)}`;
}

export function readSourcesOf(eventTypes: ReadonlyMap<string, EventType>): ReadSource[] {
  const groups = groupBy(mappingsOf(eventTypes), ({ mapping }) => readSourceId(mapping) ?? "");
  return [...groups].flatMap(([id, [first, ...others]]): ReadSource[] =>
    id && first ? [{ id, kind: kindOf(first.mapping), mappings: [first, ...others] }] : [],
  );
}
