/** What keeps other sites from using a signed-in browser. */
import { createHmac } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { UserError } from "../common/errors.ts";
import { hashOf } from "../store/tokens.ts";

export const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src 'self'; " +
    "form-action 'self'; base-uri 'self'; frame-ancestors 'none'",
  "x-frame-options": "DENY",
  "x-content-type-options": "nosniff",
  "cross-origin-resource-policy": "same-origin",
  // With `no-referrer` a browser would also hide the Origin of our own posts.
  "referrer-policy": "same-origin",
  "cache-control": "no-store",
};

/** SameSite cookies are not enough: another port of this host is the same site, but not the same origin. */
export function requireOwnOrigin(headers: IncomingHttpHeaders, publicUrl: string): void {
  const { origin, host, "sec-fetch-site": site } = headers;
  // Browsers send Sec-Fetch-Site only over https and to loopback, and Origin with every post.
  const ours = [undefined, new URL(publicUrl).origin, `http://${host}`, `https://${host}`];
  if (site ? site === "same-origin" : ours.includes(origin)) return;
  throw new UserError(
    "This form was sent from another site, so nothing was done. Behind a proxy, set PUBLIC_URL to the address in your browser.",
    "forbidden",
  );
}

export function formTokenOf(sessionSecret: string): string {
  return createHmac("sha256", sessionSecret).update("form").digest("base64url");
}

export function isFormToken(sent: string | undefined, expected: string): boolean {
  return hashOf(sent ?? "") === hashOf(expected);
}

export function requireFormToken(sent: string | undefined, expected: string): void {
  if (isFormToken(sent, expected)) return;
  throw new UserError("This form is from an earlier sign-in, so nothing was done. Reload its page.", "forbidden");
}

/** The path of `address` under the console's `base`. One that would lead anywhere else gives the overview. */
export function ownPath(base: string, address: string | undefined): string {
  const root = `http://console${base}`;
  const asked = address && URL.canParse(address, root) ? new URL(address, root) : undefined;
  // A path that begins with two slashes names a host.
  const url = asked?.href.startsWith(root) && !asked.pathname.startsWith("//") ? asked : new URL(root);
  return url.pathname + url.search;
}
