/** What differs between the senders of webhooks, apart from their payloads. */
import { unescape as percentDecode } from "node:querystring";
import type { ForgeKind, KnownTrackers, WebhookHeaders } from "../../trackers/kind.ts";
import { KINDS } from "../../trackers/registry.ts";
import { MAX_ID_LENGTH } from "./envelope.ts";
import { cleanText } from "./values.ts";

/** With names in lower case, as Node gives them. */
export type Headers = Readonly<Record<string, string | string[] | undefined>>;

interface ForgeRoute extends ForgeKind {
  /** The source that its mappings and its secret are named for. */
  source: string;
  headers: WebhookHeaders;
}

/** By route, in the order in which senders are recognised. */
export const FORGES: ReadonlyMap<string, ForgeRoute> = new Map(
  KINDS.flatMap(({ name: source, forge }) =>
    forge ? Object.entries(forge.routes).map(([route, headers]) => [route, { ...forge, source, headers }]) : [],
  ),
);

/** The first of these headers that has a value. */
export function header(headers: Headers, names: readonly string[]): string | undefined {
  return names.map((name) => headers[name]).find((value): value is string => typeof value === "string" && value !== "");
}

/** The route of the forge that sent these headers. */
export function forgeRoute(headers: Headers): string | undefined {
  return [...FORGES].find(([, forge]) => headers[forge.headers.event[0]] !== undefined)?.[0];
}

/** The source whose mappings and secret a route uses. */
export function sourceOfRoute(route: string): string {
  return FORGES.get(route)?.source ?? route;
}

/** A forge that the operator has named has that name as its route, and is read like its kind's. */
export function senderAt(route: string, trackers: KnownTrackers): { source: string; forge?: string } {
  const kind = trackers?.find(({ name }) => name === route)?.kind;
  return kind?.forge && kind.name !== route ? { source: kind.name, forge: route } : { source: route };
}

/** Every route at which a forge's webhooks arrive. */
export function forgeRoutes(trackers: KnownTrackers): string[] {
  return [...new Set([...(trackers ?? []).flatMap(({ name, kind }) => (kind.forge ? name : [])), ...FORGES.keys()])];
}

export function secretVariable(route: string): string {
  return `WEBHOOK_SECRET_${sourceOfRoute(route).toUpperCase().replaceAll("-", "_")}`;
}

export function eventHeader(route: string, headers: Headers): string | undefined {
  return label(header(headers, FORGES.get(route)?.headers.event ?? []))?.toLowerCase();
}

const DELIVERY_HEADERS = ["x-delivery-id", "webhook-id", "svix-id", "request-id", "x-request-id"];

export function deliveryId(route: string, headers: Headers): string | undefined {
  return label(header(headers, FORGES.get(route)?.headers.delivery ?? DELIVERY_HEADERS));
}

/** The other two headers of a Standard Webhook are named like that of its signature. */
export function standardHeader(signature: string, part: "id" | "timestamp"): string {
  return signature.replace(/signature$/, part);
}

/** These headers are not signed, and are stored. */
function label(value: string | undefined): string | undefined {
  return value && cleanText(value.slice(0, MAX_ID_LENGTH));
}

const FORM_START = Buffer.from("payload=");
const [PLUS, SPACE] = [0x2b, 0x20];

/** The JSON text of a body. No JSON starts as a form does, so the content type need not be trusted. */
export function jsonBytes(body: Buffer): Buffer {
  if (!body.subarray(0, FORM_START.length).equals(FORM_START)) return body;
  // This runs before Gitea's signature can be checked. URLSearchParams would take a gigabyte for 25 MiB of "+".
  const end = body.indexOf("&");
  const value = body.subarray(FORM_START.length, end < 0 ? undefined : end);
  return Buffer.from(percentDecode(value.map((byte) => (byte === PLUS ? SPACE : byte)).toString()));
}
