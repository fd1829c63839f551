import { isUtf8 } from "node:buffer";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { messageOf, UserError } from "../../common/errors.ts";
import { isJsonObject, type Json, readJson, writeJson } from "../../common/json.ts";
import { readAtMost } from "../../common/read-file.ts";
import type { KnownTrackers } from "../../trackers/kind.ts";
import { isTrackerName } from "../../trackers/registry.ts";
import { FORGES, forgeRoute, senderAt, sourceOfRoute } from "./sources.ts";

/** Room for a delivery's body of 25 MiB with every character escaped by a backslash. */
const MAX_JSON_BYTES = 64 * 1024 * 1024;

/** A webhook request, saved. */
export interface DeliveryFile {
  /** The `{source}` of its route. A forge's is known from the headers. */
  source?: string;
  /** The tracker that has sent it, where the operator has named that. */
  forge?: string;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body: string;
}

/** Throws a UserError. */
export function readDeliveryFile(file: string): DeliveryFile {
  const delivery = asDelivery(readJsonFile(file));
  if (delivery) return delivery;
  throw new UserError(`${file} is not a delivery file, which is {"headers": {…}, "body": "raw text"}.`);
}

/** A delivery file or an envelope, before it is known which. Throws a UserError. */
export function readJsonFile(file: string): Json {
  let text = "";
  try {
    const bytes = readAtMost(file, MAX_JSON_BYTES);
    text = legacyHookDecode(bytes);
    if (text.includes("\ufffd") && !isUtf8(bytes))
      throw new Error("a character is not valid UTF-8; save the file as UTF-8");
    return readJson(text);
  } catch (cause) {
    const lineAt = (_all: string, position: string): string =>
      `in line ${text.slice(0, Number(position)).split("\n").length}`;
    const reason = messageOf(cause)
      .replace(/(?:in JSON )?at position (\d+).*/, lineAt)
      .replace(/\s+/g, " ");
    throw new UserError(`Cannot read ${file} as JSON: ${reason}`, "failed", { cause });
  }
}

/** Null when the value is something else. A body may also be written as JSON rather than as text. */
export function asDelivery(value: Json): DeliveryFile | null {
  if (!isJsonObject(value) || value.body == null) return null;
  const { source, forge, body } = value;
  const headers = value.headers ?? {};
  if (!isJsonObject(headers)) return null;
  return {
    ...(typeof source === "string" && { source }),
    ...(typeof forge === "string" && { forge }),
    headers: Object.fromEntries(
      Object.entries(headers).map(([name, text]) => [name.toLowerCase(), `${text ?? ""}`.trim()]),
    ),
    body: typeof body === "string" ? body : writeJson(body),
  };
}

/** The delivery as the receiver would read it. A named forge may stand in `source` too, since that is its route. */
export function addressed<File extends Omit<DeliveryFile, "body">>(
  file: File,
  trackers: KnownTrackers,
  forge = file.forge,
): File {
  const delivery = { ...file, forge: undefined };
  const route = forge ?? delivery.source;
  if (route === undefined) return delivery;
  const sender = senderAt(route, trackers);
  const kind = forgeRoute(delivery.headers);
  if (forge === undefined || sender.forge || sourceOfRoute(kind ?? "") === forge) return { ...delivery, ...sender };
  // Without the operator's settings, the headers say what kind the tracker has.
  if (kind && !trackers && isTrackerName(forge) && !FORGES.has(forge)) return { ...delivery, source: kind, forge };
  throw new UserError(`ISSUE_SINK has no forge "${forge}" that could have sent this delivery.`, "invalid");
}
