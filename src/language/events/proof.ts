/** Which proof the webhooks of a source must carry. `ingest/signatures.ts` checks and makes it. */
import { groupBy } from "../../common/group-by.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import { mappingsOf, takesWebhooks } from "../../event-sources/registry.ts";
import type { Proof } from "../../event-sources/webhook/kind.ts";
import type { EventType } from "../event.ts";
import type { Mapping } from "./mapping-fence.ts";
import { FORGES } from "./sources.ts";

type EventTypes = ReadonlyMap<string, EventType>;

/** For a mapping without `proof`. */
const DEFAULTS: [Proof, ...Proof[]] = [
  { kind: "hmac-sha256", header: "x-hub-signature-256" },
  { kind: "hmac-sha256", header: "x-grafana-alerting-signature" },
  { kind: "token", header: "authorization" },
];

/** Any one of them is enough. `send` gives the first. */
export function proofsOf(route: string, eventTypes?: EventTypes): [Proof, ...Proof[]] {
  const [first, ...others] =
    FORGES.get(route)?.headers.proofs ?? (eventTypes && proofsBySource(eventTypes).get(route)) ?? [];
  return first ? [first, ...others] : DEFAULTS;
}

const proofsBySource = memoizeWeakly((eventTypes: EventTypes) => {
  const mappings = mappingsOf(eventTypes).flatMap(({ mapping }) => (takesWebhooks(mapping) ? mapping : []));
  const distinct = (group: Mapping[]): Proof[] => [
    ...new Map(group.flatMap(({ proof }) => proof ?? DEFAULTS).map((proof) => [describeProof(proof), proof])).values(),
  ];
  return new Map([...groupBy(mappings, ({ source }) => source)].map(([source, group]) => [source, distinct(group)]));
});

function describeProof({ kind, header }: Proof): string {
  return `${kind} in ${header}`;
}

/** The proof that the operator's files give each source. It holds for all of that source's mappings, also for built-in ones. */
export class StatedProofs {
  readonly #bySource = new Map<string, { proof: Proof; file: string }>();

  /** Notes the type's proofs, unless one is in conflict with an earlier one. */
  add({ mappings }: EventType, file: string): { mapping: number; message: string } | null {
    const stated = new Map(this.#bySource);
    for (const [index, { source, proof }] of mappings.entries()) {
      if (!proof) continue;
      const earlier = stated.get(source) ?? { proof, file };
      stated.set(source, earlier);
      if (describeProof(earlier.proof) === describeProof(proof)) continue;
      const message = `${earlier.file} proves ${source} by ${describeProof(earlier.proof)}; a source has one proof`;
      return { mapping: index, message };
    }
    for (const [source, first] of stated) this.#bySource.set(source, first);
    return null;
  }

  appliedTo(eventType: EventType): EventType {
    const mappings = eventType.mappings.map((mapping) => {
      const proof = this.#bySource.get(mapping.source)?.proof;
      return proof && takesWebhooks(mapping) ? { ...mapping, proof } : mapping;
    });
    return { ...eventType, mappings };
  }
}
