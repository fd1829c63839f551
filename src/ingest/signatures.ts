/** Checks and makes the proof that a webhook's sender knows the secret. */
import { createHmac, hash, randomUUID, timingSafeEqual } from "node:crypto";
import { UserError } from "../common/errors.ts";
import type { Proof } from "../event-sources/webhook/kind.ts";
import type { EventType } from "../language/event.ts";
import type { DeliveryFile } from "../language/events/delivery-file.ts";
import { proofsOf } from "../language/events/proof.ts";
import {
  FORGES,
  forgeRoute,
  type Headers,
  header,
  jsonBytes,
  secretVariable,
  standardHeader,
} from "../language/events/sources.ts";

export type Variables = Readonly<Record<string, string>>;

/** The headers of a delivery, and the bytes that its sender signs. */
interface Signed {
  headers: Headers;
  bytes: Buffer;
}

/** One kind of proof. `name` is its header, and `given` that header's value. */
interface Method {
  /** Why this can prove nothing, whatever the body and the secret are. */
  whyUseless(given: string, name: string, headers: Headers): string | null;
  isRight(given: string, name: string, signed: Signed, secret: string): boolean;
  /** The headers to add. */
  make(name: string, signed: Signed, secret: string): Record<string, string>;
}

const HMAC = /^(?:sha256=)?(?:([0-9a-f]{64})|([a-z0-9+/]{43}=))$/i;
/** What the Standard Webhooks libraries allow, in both directions. */
const TOLERANCE_SECONDS = 300;

const METHODS: Record<Proof["kind"], Method> = {
  "hmac-sha256": {
    whyUseless: (given, name) => (HMAC.test(given) ? null : `The header ${name} is no HMAC-SHA256.`),
    isRight(given, _name, { bytes }, secret) {
      const [, hex, base64 = ""] = HMAC.exec(given) ?? [];
      return isSame(hex ? Buffer.from(hex, "hex") : Buffer.from(base64, "base64"), hmac(secret, "", bytes));
    },
    make: (name, { bytes }, secret) => ({
      [name]: (name.startsWith("x-hub-") ? "sha256=" : "") + hmac(secret, "", bytes).toString("hex"),
    }),
  },

  token: {
    whyUseless: () => null,
    // Node reads a header's bytes as Latin-1.
    isRight: (given, _name, _signed, secret) =>
      [given, given.replace(/^Bearer +/i, "")].some((token) => isSame(Buffer.from(token, "latin1"), secret)),
    make: (name, _signed, secret) => ({
      [name]: (name === "authorization" ? "Bearer " : "") + Buffer.from(secret).toString("latin1"),
    }),
  },

  "standard-webhooks": {
    whyUseless(_given, name, headers) {
      const [id, time] = [standardHeader(name, "id"), standardHeader(name, "timestamp")];
      if (!header(headers, [id])) return `The header ${id} is missing.`;
      const age = Date.now() / 1000 - Number(header(headers, [time]));
      if (Math.abs(age) <= TOLERANCE_SECONDS) return null;
      return `The header ${time} must be within 5 minutes of now. Check the clocks of the sender and of the service.`;
    },
    isRight(given, name, { headers, bytes }, secret) {
      const start = `${headers[standardHeader(name, "id")]}.${headers[standardHeader(name, "timestamp")]}.`;
      const right = standardKeys(secret).map((key) => `v1,${hmac(key, start, bytes).toString("base64")}`);
      // A sender that is rotating its secret gives a signature for each.
      return given.split(" ").some((signature) => right.some((one) => isSame(signature, one)));
    },
    make(name, { headers, bytes }, secret) {
      const id = header(headers, [standardHeader(name, "id")]) ?? randomUUID();
      const time = String(Math.floor(Date.now() / 1000));
      const signature = hmac(standardKeys(secret)[0], `${id}.${time}.`, bytes).toString("base64");
      return { [standardHeader(name, "id")]: id, [standardHeader(name, "timestamp")]: time, [name]: `v1,${signature}` };
    },
  },
};

/** The standard writes a key as `whsec_` and Base64. Without that start, senders differ in whether they decode it. */
function standardKeys(secret: string): [Buffer, ...Buffer[]] {
  if (/^whsec_[\w+/-]{4,}=*$/.test(secret)) return [Buffer.from(secret.slice("whsec_".length), "base64")];
  // A short text would be decoded to a key of next to no bytes.
  return /^[\w+/-]{16,}=*$/.test(secret) ? [Buffer.from(secret), Buffer.from(secret, "base64")] : [Buffer.from(secret)];
}

/** The secret in use and, while it is being rotated, the one before it. */
export function secretsOf(route: string, variables: Variables): string[] {
  const name = secretVariable(route);
  return [variables[name], variables[`${name}_PREVIOUS`]].flatMap((secret) => secret || []);
}

/** What can be told from the headers alone. Null when one of the proofs may be right. */
export function whyUnproved(proofs: [Proof, ...Proof[]], headers: Headers): string | null {
  const reasons = offered(proofs, headers).map(({ useless }) => useless);
  if (reasons.includes(null)) return null;
  const bearer = proofs.slice(1).some((proof) => proof.header === "authorization") ? " or a bearer token" : "";
  return reasons[0] ?? `The delivery needs ${proofs[0].header}${bearer}. Give the hook its secret.`;
}

/** Compares in constant time. With no secrets, nothing passes. */
export function isProved(
  proofs: Proof[],
  { source, headers, body }: { source: string; headers: Headers; body: Buffer },
  secrets: readonly string[],
): boolean {
  const signed = { headers, bytes: signedBytes(source, body) };
  return offered(proofs, headers).some(
    ({ kind, header: name, given, useless }) =>
      !useless && secrets.some((secret) => METHODS[kind].isRight(given, name, signed, secret)),
  );
}

function offered(proofs: Proof[], headers: Headers): (Proof & { given: string; useless: string | null })[] {
  return proofs.flatMap((proof) => {
    const given = header(headers, [proof.header]);
    return given ? { ...proof, given, useless: METHODS[proof.kind].whyUseless(given, proof.header, headers) } : [];
  });
}

/** Headers that belong to one connection or to another secret. */
const STALE = /^(host|connection|content-length|transfer-encoding|authorization)$|-signature(-256)?$/;

/** The request that the delivery's sender would make with our secret. A forge's needs no `eventTypes`. */
export function signDelivery(
  delivery: DeliveryFile,
  variables: Variables,
  eventTypes?: ReadonlyMap<string, EventType>,
): { path: string; headers: Record<string, string>; body: string } {
  const route = delivery.source ?? forgeRoute(delivery.headers);
  if (route === undefined) {
    throw new UserError('No forge sent this delivery. Name its sender in the file, like "source": "alertmanager".');
  }
  const to = delivery.forge ?? route;
  const [secret] = secretsOf(to, variables);
  if (secret === undefined) throw new UserError(`${secretVariable(to)} is not set, so nothing can be signed.`);
  const proofs = proofsOf(route, eventTypes);
  const [{ kind, header: name }] = proofs;
  const isStale = (key: string): boolean => STALE.test(key) || proofs.some((proof) => proof.header === key);
  const signed = { headers: delivery.headers, bytes: signedBytes(route, Buffer.from(delivery.body)) };
  const headers = {
    "content-type": "application/json",
    ...Object.fromEntries(Object.entries(delivery.headers).filter(([key]) => !isStale(key))),
    ...METHODS[kind].make(name, signed, secret),
  };
  return { path: `/webhooks/${encodeURIComponent(to)}`, headers, body: delivery.body };
}

function signedBytes(route: string, body: Buffer): Buffer {
  return FORGES.get(route)?.signsInsideForm ? jsonBytes(body) : body;
}

function hmac(key: string | Buffer, start: string, bytes: Buffer): Buffer {
  return createHmac("sha256", key).update(start, "latin1").update(bytes).digest();
}

/** Hashes have one length, whatever the lengths of the two. */
function isSame(one: string | Buffer, other: string | Buffer): boolean {
  return timingSafeEqual(hash("sha256", one, "buffer"), hash("sha256", other, "buffer"));
}
