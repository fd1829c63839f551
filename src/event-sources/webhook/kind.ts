/** A sender posts each payload to `/webhooks/{source}`. The receiver is in `ingest/`. */
import * as z from "zod";
import { FORGES } from "../../language/events/sources.ts";
import type { EventSourceKind } from "../kind.ts";

/** How a sender shows that it knows the secret, and in which header. The header's name is in lower case. */
export interface Proof {
  kind: "hmac-sha256" | "token" | "standard-webhooks";
  header: string;
}

const proofSchema = z
  .strictObject({
    kind: z.enum(["hmac-sha256", "token", "standard-webhooks"]).describe("What the header holds."),
    header: z
      .string()
      .regex(/^[\w-]{1,100}$/, "give the header's name alone, like X-Signature")
      .toLowerCase()
      .optional()
      .describe("The header's name. For `standard-webhooks` it is `webhook-signature` by default."),
  })
  .refine(({ kind, header }) => header || kind === "standard-webhooks", 'add the "header" that holds the proof')
  .transform(({ kind, header = "webhook-signature" }): Proof => ({ kind, header }));

export const webhookKeys = {
  events: z
    .array(z.string().toLowerCase())
    .default([])
    .describe(
      "For a forge, the values of its event header that it takes. That header is not signed, so check the payload in `when` too.",
    ),
  proof: proofSchema.optional().describe("How the sender shows that it knows the secret: a `kind` and a `header`."),
};

export const webhook: EventSourceKind = {
  name: "webhook",
  keys: webhookKeys,
  check({ source, events, proof }, yaml) {
    if (proof && FORGES.has(source))
      yaml.report(["proof"], `${source} is a forge, whose proof is known; leave this out`);
    if (proof?.kind === "standard-webhooks" && !proof.header.endsWith("-signature")) {
      yaml.report(["proof", "header"], "name the header with the signature, like webhook-signature or svix-signature");
    }
    if (events.length > 0 && !FORGES.has(source)) {
      yaml.report(["events"], 'only a forge has an event header; use "when", which sees payload and headers');
    }
  },
};
