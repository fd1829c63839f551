/** Webhooks: sending (app/services/web_hook_service.rb), disabling, the log, and their API (lib/api/hooks/). */
import { createHmac, randomUUID } from "node:crypto";
import { invalid, notFound, page, type Routes, refuse } from "./http.ts";
import { type GitLabState, type Hook, LEVELS, type Project, same } from "./state.ts";

const FLAGS = {
  push: "push_events",
  tag_push: "tag_push_events",
  issue: "issues_events",
  confidential_issue: "confidential_issues_events",
  note: "note_events",
  confidential_note: "confidential_note_events",
  merge_request: "merge_requests_events",
  pipeline: "pipeline_events",
  release: "releases_events",
  project: "project_events",
  resource_access_token: "resource_access_token_events",
};
const [PAUSED_AFTER, DISABLED_AFTER] = [4, 40];
const RESENDS_A_MINUTE = 5;

export type Webhooks = ReturnType<typeof webhooksOf>;

export function webhooksOf(state: GitLabState) {
  let queue: Promise<unknown> = Promise.resolve();

  function statusOf({ recent_failures, disabled_until }: Hook) {
    if (recent_failures >= DISABLED_AFTER) return "disabled";
    return disabled_until > Date.now() ? "temporarily_disabled" : "executable";
  }

  /** A hook that is disabled sends nothing and logs nothing, unless it is being tested. */
  async function deliver(hook: Hook, trigger: string, data: object, key: string = randomUUID(), force = false) {
    if (!force && statusOf(hook) !== "executable") return null;
    const [body, time] = [JSON.stringify(data), String(Math.floor(Date.now() / 1000))];
    const secret = hook.signing_token && Buffer.from(hook.signing_token.replace(/^whsec_/, ""), "base64");
    const signature = secret && createHmac("sha256", secret).update(`${key}.${time}.${body}`).digest("base64");
    const headers = {
      "Content-Type": "application/json",
      "Idempotency-Key": key,
      "X-Gitlab-Event": `${trigger}_hook`.replace(/(^|_)(.)/g, (_, gap, first) => (gap && " ") + first.toUpperCase()),
      "X-Gitlab-Webhook-UUID": randomUUID(),
      "X-Gitlab-Event-UUID": randomUUID(),
      "X-Gitlab-Instance": state.origin,
      "webhook-id": key,
      "webhook-timestamp": time,
      ...(hook.token && { "X-Gitlab-Token": hook.token }),
      ...(signature && { "webhook-signature": `v1,${signature}` }),
    };
    const response = await fetch(hook.url, { method: "POST", headers, body }).catch(() => null);
    hook.recent_failures = response && response.status < 400 ? 0 : hook.recent_failures + 1;
    const pauses = hook.recent_failures - PAUSED_AFTER;
    hook.disabled_until = pauses < 0 ? 0 : Date.now() + Math.min(60_000 * 2 ** pauses, 86_400_000);
    const log = {
      ...{ id: state.nextId(), url: hook.url, trigger: `${trigger}_hooks`, created_at: state.now() },
      request_headers: { ...headers, "X-Gitlab-Token": "[REDACTED]" },
      // The log hides e-mail addresses, and a resend sends what the log has.
      request_data: JSON.parse(body, (_, value) => (/^[\w.+-]+@[\w.-]+$/.test(value) ? "[REDACTED]" : value)),
      response_body: (await response?.text()) ?? "",
      response_status: String(response?.status ?? "internal error"),
    };
    hook.logs.unshift(log);
    return log;
  }

  return {
    statusOf,
    deliver,
    /** Resolves when all that was announced has been sent. */
    settled: () => queue,
    /** Sends in the background, to the hooks of the project and of its groups. Each gets a key of its own. */
    announce({ path }: Project, trigger: string, data: object) {
      const isPaid = state.premium && state.plan !== "free";
      const covers = ({ parent }: Hook) => parent === path || (isPaid && path.startsWith(`${parent}/`));
      for (const hook of state.hooks.filter((one) => covers(one) && one[FLAGS[trigger]])) {
        queue = queue.then(() => deliver(hook, trigger, data));
      }
    },
  };
}

export function hookRoutes(routes: Routes, state: GitLabState, { statusOf, deliver }: Webhooks) {
  const resends = new Map<string, number[]>();
  const shown = (hook: Hook) => ({ ...hook, token: undefined, logs: undefined, alert_status: statusOf(hook) });

  /** Declares a route for projects and for groups. */
  function route(method: string, below: string, handle: (parent: string, request: any, reply: any) => unknown) {
    routes.project(method, `/hooks${below}`, ({ path, members }, ...rest) =>
      members[state.user] >= LEVELS.maintainer ? handle(path, ...rest) : refuse(403, "403 Forbidden"),
    );
    routes.group(method, `/hooks${below}`, (...all) => (state.community ? notFound() : handle(...all)));
  }
  const hooksOf = (parent: string) => state.hooks.filter((hook) => same(hook.parent, parent));
  const find = (parent: string, { params }: any) =>
    hooksOf(parent).find(({ id }) => id === Number(params.hook)) ?? notFound();

  route("GET", "", (parent, request, reply) => page(request, reply, hooksOf(parent)).map(shown));
  route("POST", "", (parent, { body }) => {
    if (!body.url) invalid("url is missing");
    if (/\.internal\b/.test(body.url)) refuse(422, "Invalid url given");
    const fresh = { id: state.nextId(), parent, recent_failures: 0, disabled_until: 0, logs: [], push_events: true };
    state.hooks.push({ ...fresh, ...body });
    return shown(state.hooks.at(-1));
  });
  route("GET", "/:hook", (parent, request) => shown(find(parent, request)));
  route("PUT", "/:hook", (parent, request) => shown(Object.assign(find(parent, request), request.body)));
  route(
    "DELETE",
    "/:hook",
    (parent, request) => void state.hooks.splice(state.hooks.indexOf(find(parent, request)), 1),
  );

  route("POST", "/:hook/test/:trigger", async (parent, request) => {
    if (request.params.trigger !== FLAGS.resource_access_token) invalid("The fake has no sample of this trigger");
    if (state.isGroup(parent) && !state.below(parent).some(({ commits }) => commits.length > 0))
      refuse(422, "Ensure the group has a project with commits.");
    const sample = { object_kind: "access_token", event_name: "expiring_access_token", object_attributes: { id: 1 } };
    const log = await deliver(find(parent, request), "resource_access_token", sample, undefined, true);
    if (log.response_status.startsWith("2")) return { message: "201 Created" };
    refuse(422, log.response_body || "Failed to open TCP connection");
  });

  route("GET", "/:hook/events", (parent, request, reply) => {
    if (request.query.per_page > 20) invalid("per_page does not have a valid value");
    const recent = find(parent, request).logs.filter((log) => Date.now() - Date.parse(log.created_at) < 7 * 86_400_000);
    return page(request, reply, recent);
  });

  route("POST", "/:hook/events/:log/resend", async (parent, request, reply) => {
    const hook = find(parent, request);
    const times = (resends.get(parent) ?? []).filter((time) => time > Date.now() - 60_000);
    resends.set(parent, [...times, Date.now()]);
    if (times.length >= RESENDS_A_MINUTE) {
      const error = "This endpoint has been requested too many times. Try again later.";
      return reply.code(429).header("retry-after", 60).send({ message: { error } });
    }
    const { trigger, request_data, request_headers } =
      hook.logs.find(({ id }) => id === Number(request.params.log)) ?? notFound();
    const log = await deliver(hook, trigger.replace(/_hooks$/, ""), request_data, request_headers["Idempotency-Key"]);
    if (!log) refuse(422, "Hook disabled");
    return Number(log.response_status)
      ? { response_status: Number(log.response_status) }
      : refuse(422, "Failed to open TCP connection");
  });

  return { forgetResends: () => resends.clear() };
}
