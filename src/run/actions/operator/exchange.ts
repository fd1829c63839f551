/** One request to an address of the operator's: no redirect is followed, and the reply is bounded. */
import { messageOf } from "../../../language/errors.ts";
import { networkError, neverConnected, readText, retryAfterMs } from "../../../trackers/http/wire.ts";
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
    const text = await readText(response, MAX_OUTPUT_BYTES);
    if (text === null) throw new Unanswered("too large", "the reply is over 1 MiB");
    return { status: response.status, text, retryAfterMs: retryAfterMs(response.headers) || undefined };
  } catch (error) {
    if (error instanceof Unanswered) throw error;
    const cause = networkError(error);
    if (neverConnected(cause)) throw new Unanswered("never sent", `the server cannot be reached (${messageOf(cause)})`);
    throw new Unanswered("broken off", `the server gave no answer (${messageOf(cause)})`);
  }
}
