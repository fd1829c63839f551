/** What a delivery is known by. Stored ids are made of this text, so it must never change. */
import { canonicalJson, isJsonObject, type Json } from "../../common/json.ts";
import type { ForgeDelivery } from "../../language/events/identity.ts";
import { mapValues } from "../../language/expressions/types.ts";

/** GitLab resends a delivery from its log, which hides each value that is an e-mail address. */
const EMAIL = /^[^\s@]{1,200}@[^\s@]{1,300}$/;
const HIDDEN = "[REDACTED]";
/** A time as GitLab writes it before 19.0, or since. A resend can have the other form. */
const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d+)? ?(?:UTC|(Z|[+-]\d\d:?\d\d))$/;

/** Each hook has its own `Idempotency-Key` for one event, so that cannot be the identity. */
export function identify(_event: string, payload: Json): ForgeDelivery {
  return { texts: [canonicalJson(lasting(payload))] };
}

function lasting(value: Json): Json {
  if (Array.isArray(value)) return value.map(lasting);
  if (isJsonObject(value)) return mapValues(value, lasting);
  if (typeof value !== "string") return value;
  if (EMAIL.test(value)) return HIDDEN;
  const [, date, clock, fraction = "", zone = "Z"] = TIME.exec(value) ?? [];
  return (date && Date.parse(`${date}T${clock}${fraction}${zone}`)) || value;
}
