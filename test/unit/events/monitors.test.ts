import { expect, test } from "vitest";
import { normaliseDelivery } from "../../../src/language/events/delivery.ts";
import { builtInTypes, eventsOf } from "../../support/deliveries.ts";
import { fromKuma, fromSentry, sentryIssue } from "../../support/monitors.ts";

const TIME = new Date("2027-01-04T09:00:00.250Z");
const metric = { metric_alert: { id: "4", projects: ["shop"], alert_rule: { id: "7", name: "Slow" } } };
const error = { event: { event_id: "e1", issue_id: "81", title: "Boom", release: null }, triggered_rule: "Page us" };
const notice = { source: "uptime-kuma", headers: {}, body: '{"heartbeat":null,"monitor":null,"msg":"Testing"}' };

test.each([
  ["sentry.issue.created", sentryIssue("created"), { issue_id: "81", count: 12, project: "shop", actor: "Sentry" }],
  ["sentry.issue.resolved", sentryIssue("resolved", { web_url: undefined }), { html_url: "" }],
  ["sentry.issue.archived", sentryIssue("ignored"), { short_id: "SHOP-9" }],
  ["sentry.issue.unresolved", sentryIssue("unresolved", { substatus: "regressed" }), { substatus: "regressed" }],
  ["sentry.event_alert.triggered", fromSentry("event_alert", "triggered", error), { rule: "Page us", issue_id: "81" }],
  ["sentry.metric_alert.firing", fromSentry("metric_alert", "warning", metric), { rule_id: "7", status: "warning" }],
  ["sentry.metric_alert.resolved", fromSentry("metric_alert", "resolved", metric), { projects: ["shop"] }],
  [
    "uptime-kuma.monitor.down",
    fromKuma(0, TIME, { url: "https://ana:secret@shop.example/health?token=secret", tags: [{ name: "prod" }] }),
    { monitor_id: 4, target: "https://shop.example/health", tags: ["prod"] },
  ],
  ["uptime-kuma.monitor.up", fromKuma(1, TIME, { type: "port", url: "https://", hostname: "db" }), { target: "db" }],
  ["uptime-kuma.notice", notice, { message: "Testing" }],
])("%s is its delivery's only event, also without its source", (type, delivery, attributes) => {
  expect(normaliseDelivery(delivery, builtInTypes)).toMatchObject({ envelopes: [{ type, attributes }], failures: [] });
  expect(eventsOf({ ...delivery, source: undefined })).toMatchObject([{ type }]);
});

test("a heartbeat's time is in UTC", () => {
  expect(eventsOf(fromKuma(0, TIME))[0].timestamp).toBe(TIME.toISOString());
});

test("Sentry's other deliveries are no events, and no failures", () => {
  const delivery = fromSentry("installation", "created", { installation: { status: "installed" } });
  expect(normaliseDelivery(delivery, builtInTypes)).toEqual({
    status: 422,
    reason: expect.stringMatching(/^No event/),
  });
});

test("an alert has Grafana's links, and Prometheus's has none", () => {
  const attributesOf = (links) => {
    const alerts = [{ status: "firing", labels: {}, fingerprint: "f", startsAt: TIME, ...links }];
    return eventsOf({ source: "alertmanager", headers: {}, body: JSON.stringify({ alerts }) })[0].attributes;
  };
  expect(attributesOf({ dashboardURL: "d", panelURL: "p", silenceURL: "s" })).toEqual({
    ...attributesOf({}),
    dashboard_url: "d",
    panel_url: "p",
    silence_url: "s",
  });
  expect(attributesOf({})).not.toHaveProperty("silence_url");
});
