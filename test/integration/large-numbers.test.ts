import { afterAll, beforeAll, expect, test } from "vitest";
import { connectNats } from "../../src/ingest/bus/connection.ts";
import { actionFile, having, startReceiver } from "../support/actions.ts";
import { fence, markdown } from "../support/definitions.ts";
import { API_TOKEN, createInstance, SECRET } from "../support/instance.ts";

const IDS = ["1234567890123456789", "1234567890123456790", "1234567890123456801"];
const [FIRST] = IDS;
const ATTRIBUTES = "attributes: { id: int, any: dyn, text: string }";

const service = await startReceiver();
service.answer = ({ body }) => ({ body: body || `{"id": ${FIRST}}` });
const numbered = having({ id: "integer" });

const instance = await createInstance({
  env: { WEBHOOK_SECRET_SHOP: SECRET, HTTP_ALLOWED_HOSTS: service.url },
  files: {
    "event-types/shop.hooked.md": markdown(
      `type: shop.hooked\npublisher: shop\n${ATTRIBUTES}`,
      fence(
        "mapping",
        "source: shop\nidentity: payload.id\nattributes: { id: payload.id, any: payload.id, text: string(payload.id) }",
      ),
    ),
    "event-types/shop.posted.md": markdown(`type: shop.posted\npublisher: shop\n${ATTRIBUTES}`),
    "actions/echo.md": actionFile({ http: service.url, input: numbered, output: numbered }),
    "activity-definitions/orders.md": markdown(
      "trigger: { type: event, event_type: [shop.hooked, shop.posted] }",
      fence(
        "rule",
        `id: each
task: { repo: acme/app, title: "{{ event.id }} {{ event.any }} {{ event.text }}", key: event.id, order: event.id }`,
      ),
      fence(
        "rule",
        `id: first
context_sources: [{ name: latest, type: http, url: "${service.url}" }]
condition: event.id == ${FIRST} && event.any == ${FIRST} && event.text == "${FIRST}" && context.latest.id == event.id
steps:
  - { id: echo, action: echo, with: { id: "{{ event.id }}" } }
  - { action: issue.create, with: { repo: acme/app, title: "Echoed {{ steps.echo.output.id }}" } }`,
      ),
    ),
  },
});
beforeAll(() => instance.start());
afterAll(() => Promise.all([instance.remove(), service.close()]));

const api = (path: string, body?: string) =>
  fetch(`${instance.url}/api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${API_TOKEN}` },
    body,
  });
const envelope = (name: string, id: string) =>
  `{"id": "${name}", "type": "shop.posted", "attributes": {"id": ${id}, "any": ${id}, "text": ${id}}}`;

/** Each sends an event with that number, and gives the event's id. */
const WAYS: Record<string, (id: string) => Promise<string>> = {
  "a webhook": async (id) =>
    (await instance.send({ source: "shop", headers: {}, body: `{"id": ${id}}` })).body.event_id,
  "the API": async (id) => (await (await api("events", envelope(`api-${id}`, id))).json()).event_id,
  "the bus": async (id) => {
    const nats = await connectNats({ NATS_URL: instance.nats.url });
    await nats.request("activity.events", envelope(`bus-${id}`, id)).finally(() => nats.close());
    return `bus-${id}`;
  },
};

test.each(Object.keys(WAYS))("ids of 19 digits stay apart and exact through %s", async (way) => {
  const eventIds = await Promise.all(IDS.map(WAYS[way]));
  for (const [index, id] of IDS.entries()) {
    const [run] = await instance.finishedRunsOf(eventIds[index]);
    expect(run).toMatchObject({ status: "completed" });
    expect(run.steps.map(({ input }) => input).filter((input) => input.title)).toMatchObject([
      { title: `${id} ${id} ${id}`, key: id },
      ...(id === FIRST ? [{ title: `Echoed ${id}` }] : []),
    ]);
  }
  expect(await (await api(`explain?id=${eventIds[0]}`)).text()).toContain(`"any":${FIRST}`);
  expect(service.requests.at(-1).body).toBe(`{"id":${FIRST}}`);
});
