/**
 * Browsers share cookies between the ports of a host. So each session's cookie has a name of its own, and an instance
 * picks out the one that its database knows: signing in to one instance never replaces the cookie of another.
 */
import type { FastifyReply, FastifyRequest } from "fastify";
import { SECOND } from "../common/duration.ts";
import { SESSION_LIFETIME } from "../store/sessions.ts";
import { hashOf } from "../store/tokens.ts";

const PREFIX = "activity_session_";

export function sessionSecrets({ cookies }: FastifyRequest): string[] {
  return Object.entries(cookies).flatMap(([name, secret]) => (name.startsWith(PREFIX) && secret ? [secret] : []));
}

export function setSessionCookie(reply: FastifyReply, publicUrl: string, secret: string, state: "set" | "clear"): void {
  reply.setCookie(PREFIX + hashOf(secret).slice(0, 8), state === "set" ? secret : "", {
    path: new URL(publicUrl).pathname,
    httpOnly: true,
    // Lax, so that a link in an issue or a chat opens the page that it names.
    sameSite: "lax",
    // PUBLIC_URL may be a tunnel for webhooks while the console is used directly.
    secure: (reply.request.headers.origin ?? publicUrl).startsWith("https:"),
    maxAge: state === "set" ? SESSION_LIFETIME / SECOND : 0,
  });
}
