/** What differs between the senders of webhooks, apart from their payloads. */
import { unescape as percentDecode } from "node:querystring";
import type { Json } from "../json.ts";
import { MAX_ID_LENGTH } from "./envelope.ts";
import { type ForgeDelivery, identifyGitea, identifyGitHub } from "./identity.ts";
import { cleanText } from "./values.ts";

/** With names in lower case, as Node gives them. */
export type Headers = Readonly<Record<string, string | string[] | undefined>>;

interface Forge {
  /** The source that its mappings and its secret are named for. */
  source: string;
  /** Each list of headers is in order of preference. */
  event: [own: string, ...string[]];
  delivery: string[];
  signature: string[];
  /** Gitea signs the JSON inside a form, GitHub the form itself. */
  signs: "json" | "body";
  isPing(event: string, payload: Json): boolean;
  identify(event: string, payload: Json, json: Buffer): ForgeDelivery;
  /** For a forge that is caught up: the owner or repository whose hook has sent this. */
  hookOwner?(event: string, payload: Json, headers: Headers): string | undefined;
}

function giteaLike(own: string, other: string): Forge {
  return {
    source: "gitea",
    // Some versions leave the first header empty for a package, which `connect` uses as its test.
    event: [`x-${own}-event`, `x-${other}-event`, `x-${own}-event-type`, `x-${other}-event-type`],
    delivery: [`x-${own}-delivery`, `x-${other}-delivery`],
    signature: [`x-${own}-signature`, `x-${other}-signature`],
    signs: "json",
    // The hook's test button sends a push that goes nowhere.
    isPing(event, payload) {
      const { before, after } = Object(payload);
      return event === "push" && typeof after === "string" && before === after;
    },
    identify: identifyGitea,
    hookOwner(event, payload, headers) {
      const name = Object(payload).repository?.full_name;
      if (typeof name !== "string" || !/^[\w.-]{1,100}\/[\w.-]{1,100}$/.test(name)) return undefined;
      // Forgejo and older versions of Gitea do not say, but no repository's hook is told of its creation.
      const target = headers["x-gitea-hook-installation-target-type"] ?? (event === "repository" ? "" : "repository");
      return target === "repository" || target === "default" ? name : name.split("/")[0];
    },
  };
}

/** By route. Each forge also sends the headers of those below it, so they are recognised in this order. */
export const FORGES: ReadonlyMap<string, Forge> = new Map([
  ["forgejo", giteaLike("forgejo", "gitea")],
  ["gitea", giteaLike("gitea", "forgejo")],
  [
    "github",
    {
      source: "github",
      event: ["x-github-event"],
      delivery: ["x-github-delivery"],
      signature: ["x-hub-signature-256"],
      signs: "body",
      isPing: (event) => event === "ping",
      identify: identifyGitHub,
    },
  ],
]);

/** The first of these headers that has a value. */
export function header(headers: Headers, names: readonly string[]): string | undefined {
  for (const name of names) {
    const value = headers[name];
    if (typeof value === "string" && value !== "") return value;
  }
  return undefined;
}

/** The route of the forge that sent these headers. */
export function forgeRoute(headers: Headers): string | undefined {
  for (const [route, { event }] of FORGES) if (headers[event[0]] !== undefined) return route;
  return undefined;
}

/** The source whose mappings and secret a route uses. */
export function sourceOfRoute(route: string): string {
  return FORGES.get(route)?.source ?? route;
}

export function eventHeader(route: string, headers: Headers): string | undefined {
  return label(header(headers, FORGES.get(route)?.event ?? []))?.toLowerCase();
}

export function deliveryId(route: string, headers: Headers): string | undefined {
  return label(header(headers, FORGES.get(route)?.delivery ?? ["x-delivery-id", "x-request-id"]));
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
