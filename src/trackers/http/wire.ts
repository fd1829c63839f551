/** What every use of `fetch` needs, whether it calls a tracker, a context source or an operator's service. */

export function isRedirect({ status }: Response): boolean {
  return [301, 302, 303, 307, 308].includes(status);
}

/** Null past `maxBytes`. They are counted unpacked, so a small reply that unpacks without end is stopped too. */
export async function readBody(response: Response, maxBytes: number): Promise<Buffer | null> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > maxBytes) return null;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export async function readText(response: Response, maxBytes: number): Promise<string | null> {
  const body = await readBody(response, maxBytes);
  return body && new TextDecoder().decode(body);
}

/** A time in a header is on the server's clock, so it is turned into a wait from now. */
export function msUntil(serverTime: number, headers: Headers): number {
  return serverTime - (Date.parse(headers.get("date") ?? "") || Date.now());
}

/** The wait that `Retry-After` asks for, or NaN. */
export function retryAfterMs(headers: Headers): number {
  const after = headers.get("retry-after") ?? "";
  return /^[\d.]+$/.test(after) ? Number(after) * 1000 : msUntil(Date.parse(after), headers);
}

/** The network's own error behind "fetch failed". Of several addresses that were tried, the first one's. */
export function networkError(error: unknown): unknown {
  const cause = error instanceof Error && error.cause ? error.cause : error;
  return cause instanceof AggregateError ? cause.errors[0] : cause;
}

/** Name resolution, the TCP connection or the TLS handshake failed, so no byte of the request left. */
export function neverConnected(cause: unknown): boolean {
  if (!(cause instanceof Error)) return false;
  const { code = "", syscall, message }: NodeJS.ErrnoException = cause;
  return (
    syscall === "connect" ||
    syscall === "getaddrinfo" ||
    /CONNECT_TIMEOUT|CERT|UNABLE_TO_VERIFY|WRONG_VERSION_NUMBER/.test(code) ||
    /^bad port$|before secure TLS connection/.test(message)
  );
}
