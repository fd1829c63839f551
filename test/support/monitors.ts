/** Deliveries of Sentry and Uptime Kuma, with the shapes that their docs and their source give. */

export function fromSentry(resource: string, action: string, data: object) {
  const actor = { type: "application", id: "sentry", name: "Sentry" };
  return {
    source: "sentry",
    headers: { "request-id": crypto.randomUUID(), "sentry-hook-resource": resource },
    body: JSON.stringify({ action, installation: { uuid: "an-installation" }, data, actor }),
  };
}

export function sentryIssue(action: string, fields: object = {}) {
  const issue = {
    id: "81",
    shortId: "SHOP-9",
    title: "TypeError: cart is null",
    culprit: "checkout",
    permalink: null,
    web_url: "https://sentry.example/organizations/acme/issues/81/",
    level: "error",
    substatus: null,
    project: { id: "1", name: "Shop", slug: "shop" },
    count: "12",
    userCount: 3,
    firstSeen: "2026-01-04T09:00:00.391000Z",
    ...fields,
  };
  return fromSentry("issue", action, { issue });
}

/** `status` is 0 for down and 1 for up. A resend is not `important`. */
export function fromKuma(status: number, time: Date, { important = true, ...fields }: any = {}) {
  const msg = status === 1 ? "200 - OK" : "timeout of 48000ms exceeded";
  const monitor = { id: 4, name: "Shop", description: null, type: "http", hostname: null, url: "https://shop.example" };
  const heartbeat = { monitorID: 4, status, time: time.toISOString().replace("T", " ").slice(0, -1), msg, important };
  return {
    source: "uptime-kuma",
    headers: {},
    body: JSON.stringify({ heartbeat, monitor: { ...monitor, tags: [], ...fields }, msg: `[Shop] ${msg}` }),
  };
}
