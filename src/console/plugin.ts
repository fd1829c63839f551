/** The console's routes: who may ask, and how pages, buttons and failures are answered. */
import { fastifyCookie } from "@fastify/cookie";
import type { FastifyError, FastifyInstance, FastifyPluginAsync, FastifyReply, FastifyRequest } from "fastify";
import { UNKNOWN_TOKEN } from "../api/access.ts";
import { messageOf, refuse, UserError } from "../common/errors.ts";
import { cleanText } from "../language/events/values.ts";
import { CONTROL_SCOPES, type Control } from "../operations/offers.ts";
import { closeSessions, findSession, openSession } from "../store/sessions.ts";
import { authenticate, hashOf, requireScope } from "../store/tokens.ts";
import { ICON, STYLESHEET, script } from "./assets.ts";
import { COMMANDS, pageAfter } from "./commands.ts";
import { repeatedPressCookie, sessionSecrets, setSessionCookie } from "./cookies.ts";
import { formTokenOf, HEADERS, isFormToken, ownPath, requireFormToken, requireOwnOrigin } from "./guards.ts";
import { carryOut, takeNotices, typedOn } from "./notices.ts";
import { failure } from "./pages/failure.ts";
import { FORMS, PAGES } from "./pages/index.ts";
import { signInForm } from "./pages/sign-in.ts";
import { signedOutForm } from "./pages/signed-out.ts";
import { LIVE_PAGES, REFRESH_HEADER } from "./refresh.ts";
import { createTryRunner } from "./try/runner.ts";
import type { Html } from "./view/html.ts";
import { bareLayout, layout } from "./view/layout.ts";
import { type Fields, withQuery } from "./view/links.ts";
import type { ConsoleParts, Visit } from "./visit.ts";

const FORM_BYTES = 64 * 1024;
const MIB = 1024 * 1024;
/**
 * The routes whose forms may be larger. An approval's has two fields for each of up to 10,000 tasks. A text that is too
 * large for its page still has to arrive, or the page could not give it back.
 */
const LARGE_FORMS: Record<string, number> = {
  "/commands/approve": MIB,
  "/commands/reject": MIB,
  "/start/*": 4 * MIB,
  "/try": 4 * MIB,
};

/** `base` is the path of PUBLIC_URL with a closing slash. A proxy takes it off requests, and links put it back. */
type Site = ConsoleParts & Pick<Visit, "tryDraft"> & { base: string };
type Answer = (visit: Visit, reply: FastifyReply, sessionSecret: string) => Promise<FastifyReply>;

export function consoleRoutes(parts: ConsoleParts): FastifyPluginAsync {
  const base = new URL(`${parts.settings.PUBLIC_URL}/`).pathname;
  const site = { ...parts, base, tryDraft: createTryRunner(parts.settings) };
  return async (server) => {
    await server.register(fastifyCookie);
    server.removeAllContentTypeParsers();
    server.addContentTypeParser(
      "application/x-www-form-urlencoded",
      { parseAs: "string", bodyLimit: FORM_BYTES },
      (_request, body, done) => done(null, Object.fromEntries(new URLSearchParams(String(body)))),
    );
    server.addHook("onRequest", async (_request, reply) => void reply.headers(HEADERS));
    server.setErrorHandler((error: FastifyError, request, reply) => {
      const { status, title, body } = failure(error);
      if (status >= 500)
        site.log.error(`The console could not answer ${request.routeOptions.url}: ${messageOf(error)}`);
      return send(reply.code(status), bareLayout(base, title, body));
    });
    server.setNotFoundHandler(async (request, reply) => {
      const error = new UserError("There is nothing at this address.", "not_found");
      if (request.headers.accept?.includes("text/html")) throw error;
      return reply.code(404).send({ error: error.message });
    });

    for (const { path, type, text } of [STYLESHEET, ICON, script()]) {
      server.get(`/${path}`, (_request, reply) =>
        reply.type(type).header("cache-control", "public, max-age=31536000, immutable").send(text),
      );
    }
    addSignIn(server, site);
    for (const [path, page] of Object.entries(PAGES)) {
      addRoute(server, site, "GET", path, async (visit, reply) => {
        requireScope(visit.caller, "read");
        const isRefresh = REFRESH_HEADER in reply.request.headers;
        const notices = isRefresh ? [] : await takeNotices(visit);
        const view = await page({ ...visit, isRefresh, typed: typedOn(visit, notices) });
        return send(reply, layout(base, visit, view, notices, LIVE_PAGES.includes(path)));
      });
    }
    for (const [path, form] of Object.entries(FORMS)) {
      addRoute(server, site, "POST", path, async (visit, reply) => {
        requireScope(visit.caller, "read");
        const isOurs = isFormToken(visit.fields.form_token, visit.formToken);
        const view = await form(visit, isOurs ? undefined : "This form is from an earlier sign-in. Send it again.");
        if (typeof view === "string") return reply.redirect(ownPath(base, view), 303);
        return send(reply.code(isOurs ? 200 : 403), layout(base, { ...visit, fields: {} }, view));
      });
    }
    for (const name of Object.keys(COMMANDS) as Control[]) {
      addRoute(server, site, "POST", `/commands/${name}`, async (visit, reply) => {
        requireScope(visit.caller, CONTROL_SCOPES[name]);
        if (!visit.id) refuse("The form does not say what to act on.");
        await carryOut(visit, async () => {
          const change = await COMMANDS[name](visit);
          site.log.info({ by: visit.caller.name, id: visit.id }, `${name} in the console: ${change.message}`);
          return change;
        });
        return reply.redirect(ownPath(base, pageAfter(name, visit.fields.back)), 303);
      });
    }
  };
}

function addSignIn(server: FastifyInstance, site: Site): void {
  const { base, store, settings } = site;
  const form = (next?: string, refusal?: string): Html => bareLayout(base, "Sign in", signInForm(next, refusal));

  server.get("/sign-in", (request, reply) => send(reply, form(fieldsOf(request).next)));
  server.post("/sign-in", async (request, reply) => {
    requireOwnOrigin(request.headers, settings.PUBLIC_URL);
    const { token = "", next } = fieldsOf(request);
    const caller = await authenticate(store, settings.variables, token.trim());
    if (!caller) return send(reply.code(401), form(next, UNKNOWN_TOKEN));
    if (!caller.scopes.includes("read")) {
      return send(
        reply.code(403),
        form(next, `The console needs the scope read, which the token ${caller.name} lacks.`),
      );
    }
    await closeSessions(store.db, sessionSecrets(request));
    setSessionCookie(reply, settings.PUBLIC_URL, await openSession(store.db, settings.variables, caller), "set");
    return reply.redirect(ownPath(base, next), 303);
  });
  addRoute(server, site, "POST", "/sign-out", async (_visit, reply, secret) => {
    await closeSessions(store.db, [secret]);
    setSessionCookie(reply, settings.PUBLIC_URL, secret, "clear");
    return reply.redirect(`${base}sign-in`, 303);
  });
}

/** A route for those who are signed in. Anyone else is sent to the sign-in, and from there back. */
function addRoute(server: FastifyInstance, site: Site, method: "GET" | "POST", url: string, answer: Answer): void {
  const { base, store, settings } = site;
  async function handler(request: FastifyRequest<{ Params: Fields }>, reply: FastifyReply): Promise<FastifyReply> {
    const posted = method === "POST";
    if (posted) requireOwnOrigin(request.headers, settings.PUBLIC_URL);
    const fields = fieldsOf(request);
    const address = request.url.slice(1);
    const session = await findSession(store.db, settings.variables, sessionSecrets(request));
    // These answer every failure with what was typed.
    const keepsText = posted && url in FORMS;
    if (!session && keepsText) {
      return send(reply.code(401), bareLayout(base, "You are signed out", signedOutForm(address, fields)));
    }
    if (!session) return reply.redirect(withQuery(`${base}sign-in`, { next: posted ? fields.back : address }), 303);

    const hangUp = new AbortController();
    reply.raw.once("close", () => hangUp.abort());
    const visit: Visit = {
      ...site,
      caller: session.caller,
      formToken: formTokenOf(session.secret),
      sessionHash: hashOf(session.secret),
      repeatedPress: repeatedPressCookie(reply, settings.PUBLIC_URL, session.secret),
      address,
      path: address.split("?")[0] || "./",
      id: cleanText(request.params["*"] ?? fields.id ?? ""),
      fields,
      hungUp: hangUp.signal,
    };
    try {
      if (posted && !keepsText) requireFormToken(fields.form_token, visit.formToken);
      return await answer(visit, reply, session.secret);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      const { status, title, body } = failure(error, ownPath(base, fields.back));
      return send(reply.code(status), layout(base, visit, { title, body }));
    }
  }
  server.route({ method, url, handler, bodyLimit: LARGE_FORMS[url] });
}

function fieldsOf({ method, query, body }: FastifyRequest): Fields {
  const sent = Object.entries((method === "POST" ? body : query) ?? {});
  // A browser sends each line break that was typed as CRLF.
  const textOf = (value: unknown): string => cleanText(String(value)).replaceAll("\r\n", "\n");
  return Object.fromEntries(sent.flatMap(([name, value]) => (value ? [[name, textOf(value)]] : [])));
}

function send(reply: FastifyReply, page: Html): FastifyReply {
  return reply.type("text/html; charset=utf-8").send(page.markup);
}
