/** One request to an address of the operator's: no redirect is followed, and the reply is bounded. */
import { messageOf } from "../../../language/errors.ts";
import { neverConnected } from "../../../trackers/http/exchange.ts";
import { MAX_OUTPUT_BYTES } from "./runner.ts";

export interface Answer {
  status: number;
  text: string;
  retryAfterMs?: number;
}

export class Unanswered extends Error {
  override readonly name = "Unanswered";

  constructor(
    readonly kind: "never sent" | "broken off" | "too large",
    message: string,
  ) {
    super(message);
  }
}

export async function exchangeOnce(url: URL, init: RequestInit): Promise<Answer> {
  try {
    const response = await fetch(url, { ...init, redirect: "manual" });
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      size += chunk.length;
      if (size > MAX_OUTPUT_BYTES) throw new Unanswered("too large", "the reply is over 1 MiB");
      chunks.push(chunk);
    }
    const after = response.headers.get("retry-after") ?? "";
    const retryAfterMs = (/^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now()) || undefined;
    return { status: response.status, text: new TextDecoder().decode(Buffer.concat(chunks)), retryAfterMs };
  } catch (error) {
    if (error instanceof Unanswered) throw error;
    const cause = error instanceof Error && error.cause ? error.cause : error;
    const first: unknown = cause instanceof AggregateError ? cause.errors[0] : cause;
    if (neverConnected(first)) throw new Unanswered("never sent", `the server cannot be reached (${messageOf(first)})`);
    throw new Unanswered("broken off", `the server gave no answer (${messageOf(first)})`);
  }
}
