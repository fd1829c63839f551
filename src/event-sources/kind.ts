/** What describes one way in which payloads arrive. `check` loads every descriptor, so none may import a client library. */
import type * as z from "zod";
import type { EventEnvelope, EventType } from "../language/event.ts";
import type { Received } from "../language/events/mapping.ts";
import type { Mapping } from "../language/events/mapping-fence.ts";
import type { Yaml } from "../language/files/yaml.ts";

/** A mapping with the keys of its kind of source. */
export type MappingWith<Keys extends z.ZodRawShape> = Mapping & z.output<z.ZodObject<Keys>>;

export interface TypedMapping<Own extends Mapping = Mapping> {
  eventType: EventType;
  mapping: Own;
}

export interface EventSourceKind<Own extends Mapping = Mapping> {
  /** Also its folder, and the key that makes a mapping one of this kind. A mapping with no such key takes webhooks. */
  name: string;
  /** Its keys in the `mapping` fence. Each is optional, and a mapping of another kind may not have it. */
  keys: z.ZodRawShape;
  /** Reports what the keys' schemas cannot see. */
  check?(mapping: Own, yaml: Yaml): void;
  /**
   * Only for a kind whose payloads the service fetches, with the `reader.ts` in its folder. The mappings that give the
   * same name share one reader. People see the name, so it holds no secret.
   */
  readerName?(mapping: Own): string;
  /** The word after `connect` that sets a source of this kind up, with the `connect` of its `reader.ts`. */
  connectsAs?: string;
  /** Where the payload is from, in words such as "the table public.customers", if its events count as private. */
  privateOrigin?(mapping: Own): string | null;
  /**
   * The events of a saved delivery, in `simulate` and `test`. It adds to `failures` what does not stop the other events,
   * or throws. Default: the body is JSON, and is mapped as a whole.
   */
  readSaved?(one: TypedMapping<Own>, body: Buffer, received: Received, failures: string[]): EventEnvelope[];
  /** Whether a saved delivery with these headers is for this mapping, in `simulate` and `test`. Default: it is. */
  takes?(mapping: Own, headers: Readonly<Record<string, unknown>>): boolean;
}
