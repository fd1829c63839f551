/** One request to an address of the operator's: no redirect is followed, and the reply is bounded. */
import { messageOf } from "../../common/errors.ts";
import { networkError, neverConnected, readText, retryAfterMs } from "../../trackers/http/wire.ts";

export const MAX_OUTPUT_BYTES = 1024 * 1024;
const MAX_QUOTED = 2000;

export class Unanswered extends Error {
  override readonly name = "Unanswered";

  constructor(
    readonly kind: "never sent" | "broken off" | "too large",
    message: string,
  ) {
    super(message);
  }
}

export async function exchangeOnce(url: URL, init: RequestInit) {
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

/** Both ends of a long text: a reply starts with its reason, and a program's output ends with it. */
export function excerpt(said: string): string {
  const text = said.trim();
  return text.length <= MAX_QUOTED ? text : `${text.slice(0, MAX_QUOTED / 4)} … ${text.slice(-0.75 * MAX_QUOTED)}`;
}
