import { fileURLToPath } from "node:url";
import { normaliseDelivery } from "../../src/language/events/delivery.ts";
import { readDeliveryFile } from "../../src/language/events/delivery-file.ts";
import { readEventTypeFiles } from "../../src/language/events/event-type-files.ts";
import { readBuiltInFiles } from "../../src/language/events/precompiled.ts";
import { readEventTypes } from "../../src/language/events/registry.ts";

/** The secret that the recorded deliveries are signed with. */
export const RECORDED_SECRET = "example-secret";
export const RECORDED_FOLDER = fileURLToPath(new URL("../fixtures/gitea/", import.meta.url));

export const builtInTypes = new Map(readEventTypes([]).eventTypes.map((eventType) => [eventType.type, eventType]));

const { shared } = readBuiltInFiles();

/** One file, which may include the built-in shared files. */
export function readEventTypeFile(file: string, bytes: Uint8Array) {
  return readEventTypeFiles([{ file, bytes }], shared).files[0];
}

/** The built-in event types, and those of these files. */
export function typesWith(...files: string[]) {
  const types = new Map(builtInTypes);
  for (const text of files) {
    const { eventType, problems } = readEventTypeFile("test.md", Buffer.from(text));
    if (!eventType) throw new Error(JSON.stringify(problems));
    types.set(eventType.type, eventType);
  }
  return types;
}

/** A delivery recorded from Gitea. Changing it leaves its signature behind. */
export function recorded(name: string, change?: (payload: any) => void) {
  const delivery = readDeliveryFile(`${RECORDED_FOLDER}${name}.json`);
  if (!change) return delivery;
  const payload = JSON.parse(delivery.body);
  change(payload);
  return { ...delivery, body: JSON.stringify(payload) };
}

/** An unsigned GitHub delivery, with only the fields that are read. */
export function fromGithub(event: string, payload: object) {
  const repository = {
    name: "app",
    full_name: "acme/app",
    owner: { login: "acme" },
    private: false,
    default_branch: "main",
    html_url: "https://github.example/acme/app",
    created_at: "2027-01-01T08:00:00Z",
  };
  return {
    headers: { "content-type": "application/json", "x-github-event": event, "x-github-delivery": "delivery-1" },
    body: JSON.stringify({ repository, sender: { login: "tester" }, ...payload }),
  };
}

export function githubIssue(fields: object = {}) {
  return {
    number: 7,
    title: "It breaks",
    body: "Badly",
    user: { login: "reporter" },
    labels: [{ name: "bug" }],
    html_url: "https://github.example/acme/app/issues/7",
    created_at: "2027-01-02T08:00:00Z",
    updated_at: "2027-01-02T09:00:00Z",
    ...fields,
  };
}

/** The events of a delivery that must give some. */
export function eventsOf(delivery, types = builtInTypes, now?: Date) {
  const result = normaliseDelivery(delivery, types, now);
  if ("reason" in result) throw new Error(`${result.status}: ${result.reason}`);
  return result.envelopes;
}
