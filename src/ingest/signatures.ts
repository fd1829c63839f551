import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { UserError } from "../language/errors.ts";
import type { DeliveryFile } from "../language/events/delivery-file.ts";
import { FORGES, forgeRoute, type Headers, header, jsonBytes, sourceOfRoute } from "../language/events/sources.ts";

export type Variables = Readonly<Record<string, string>>;

const HUB_SIGNATURE = "x-hub-signature-256";
const OTHER_SIGNATURES = [HUB_SIGNATURE, "x-grafana-alerting-signature"];
const HMAC = /^(?:sha256=)?([0-9a-f]{64})$/i;
const BEARER = /^Bearer +(.+)$/i;

/** What a delivery offers as proof that its sender knows the secret. */
type Proof = { hmac: Buffer } | { token: string };

export function secretVariable(route: string): string {
  return `WEBHOOK_SECRET_${sourceOfRoute(route).toUpperCase().replaceAll("-", "_")}`;
}

/** The secret in use and, while it is being rotated, the one before it. */
export function secretsOf(route: string, variables: Variables): string[] {
  const name = secretVariable(route);
  return [variables[name], variables[`${name}_PREVIOUS`]].flatMap((secret) => secret || []);
}

/** Forges sign. Other senders may sign or send the secret as a bearer token. */
export function proofIn(route: string, headers: Headers): Proof | null {
  const forge = FORGES.get(route);
  const signature = header(headers, forge?.signature ?? OTHER_SIGNATURES);
  if (signature !== undefined || forge) {
    const hex = HMAC.exec(signature ?? "")?.[1];
    return hex ? { hmac: Buffer.from(hex, "hex") } : null;
  }
  const token = BEARER.exec(header(headers, ["authorization"]) ?? "")?.[1];
  return token ? { token } : null;
}

/** Says where the proof belongs, for a sender that gave none. */
export function proofHeaders(route: string): string {
  return FORGES.get(route)?.signature[0] ?? `${HUB_SIGNATURE} or a bearer token`;
}

/** Compares in constant time. With no secrets, nothing passes. */
export function isProved(route: string, proof: Proof, body: Buffer, secrets: readonly string[]): boolean {
  // Node reads a header's bytes as Latin-1.
  if ("token" in proof) return secrets.some((secret) => isSameSecret(Buffer.from(proof.token, "latin1"), secret));
  const signed = signedBytes(route, body);
  return secrets.some((secret) => timingSafeEqual(hmac(secret, signed), proof.hmac));
}

/** Compares in constant time, whatever the lengths. */
function isSameSecret(given: string | Buffer, secret: string): boolean {
  const sha256 = (value: string | Buffer): Buffer => createHash("sha256").update(value).digest();
  return timingSafeEqual(sha256(given), sha256(secret));
}

/** Headers that belong to one connection or to another secret. */
const STALE = /^(host|connection|content-length|transfer-encoding|authorization)$|-signature(-256)?$/;

/** The request that the delivery's sender would make with our secret. */
export function signDelivery(
  delivery: DeliveryFile,
  variables: Variables,
): { path: string; headers: Record<string, string>; body: string } {
  const route = delivery.source ?? forgeRoute(delivery.headers);
  if (route === undefined) {
    throw new UserError('No forge sent this delivery. Name its sender in the file, like "source": "alertmanager".');
  }
  const [secret] = secretsOf(route, variables);
  if (secret === undefined) throw new UserError(`${secretVariable(route)} is not set, so nothing can be signed.`);
  const name = FORGES.get(route)?.signature[0] ?? HUB_SIGNATURE;
  const hex = hmac(secret, signedBytes(route, Buffer.from(delivery.body))).toString("hex");
  const headers = {
    "content-type": "application/json",
    ...Object.fromEntries(Object.entries(delivery.headers).filter(([key]) => !STALE.test(key))),
    [name]: name === HUB_SIGNATURE ? `sha256=${hex}` : hex,
  };
  return { path: `/webhooks/${encodeURIComponent(route)}`, headers, body: delivery.body };
}

function signedBytes(route: string, body: Buffer): Buffer {
  return FORGES.get(route)?.signs === "json" ? jsonBytes(body) : body;
}

function hmac(secret: string, bytes: Buffer): Buffer {
  return createHmac("sha256", secret).update(bytes).digest();
}
