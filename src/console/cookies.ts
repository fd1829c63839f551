/**
 * Browsers share cookies between the ports of a host. So each session's cookie has a name of its own, and an instance
 * picks out the one that its database knows: signing in to one instance never replaces the cookie of another.
 */
import type { FastifyReply, FastifyRequest } from "fastify";
import { MINUTE, SECOND } from "../common/duration.ts";
import { cleanText } from "../language/events/values.ts";
import { SESSION_LIFETIME } from "../store/sessions.ts";
import { hashOf } from "../store/tokens.ts";

const PREFIX = "activity_session_";

export function sessionSecrets({ cookies }: FastifyRequest): string[] {
  return Object.entries(cookies).flatMap(([name, secret]) => (name.startsWith(PREFIX) && secret ? [secret] : []));
}

export function setSessionCookie(reply: FastifyReply, publicUrl: string, secret: string, state: "set" | "clear"): void {
  const name = PREFIX + hashOf(secret).slice(0, 8);
  setCookie(reply, publicUrl, name, state === "set" ? secret : "", SESSION_LIFETIME);
}

/** Tells the page after a double click which press it follows. */
export interface RepeatedPress {
  set(press: string): void;
  take(): string | undefined;
}

export function repeatedPressCookie(reply: FastifyReply, publicUrl: string, secret: string): RepeatedPress {
  const name = `activity_press_${hashOf(secret).slice(0, 8)}`;
  const set = (press: string): void => setCookie(reply, publicUrl, name, press, MINUTE);
  function take(): string | undefined {
    const press = reply.request.cookies[name];
    if (press) set("");
    return press && cleanText(press);
  }
  return { set, take };
}

/** An empty value removes the cookie. */
function setCookie(reply: FastifyReply, publicUrl: string, name: string, value: string, lifetime: number): void {
  reply.setCookie(name, value, {
    path: new URL(publicUrl).pathname,
    httpOnly: true,
    // Lax, so that a link in an issue or a chat opens the page that it names.
    sameSite: "lax",
    // PUBLIC_URL may be a tunnel for webhooks while the console is used directly.
    secure: (reply.request.headers.origin ?? publicUrl).startsWith("https:"),
    maxAge: value ? lifetime / SECOND : 0,
  });
}
