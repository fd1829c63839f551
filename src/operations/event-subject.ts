/** What an event is about, for people. Event types say that through the names of their attributes. */
import type { JsonObject } from "../common/json.ts";
import type { EventEnvelope } from "../language/event.ts";
import { forgeOf } from "../language/events/forge.ts";
import { shorten } from "../language/expressions/error.ts";
import { placeName } from "../trackers/registry.ts";

/** Of each list, the first attribute that has a value is shown. */
const NUMBERS = ["issue_number", "pull_number", "discussion_number", "alert_number"];
const NAMES = ["workflow", "tag", "branch", "alertname", "package_name", "secret_name", "name"];
const TITLES = ["issue_title", "pull_title", "discussion_title", "title", "summary", "head_message", "message"];
const DETAILS = ["label", "assignee", "reviewer", "milestone", "conclusion"];

/** Nearly every event has these, so they tell none apart. */
const COMMON = ["repo_full_name", "owner", "private"];
const OTHERS_SHOWN = 3;
const MAX_PART = 120;

function textOf(value: unknown): string {
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  return typeof value === "string" ? shorten(/[^\r\n]+/.exec(value)?.[0] ?? "", MAX_PART) : "";
}

/** Such as `#7 Deploy failed (bug)`. Without any of the usual attributes, it is the first few others. */
export function subjectOf(attributes: JsonObject): string | null {
  const first = (names: string[]): string =>
    names.map((name) => attributes[name] && textOf(attributes[name])).find(Boolean) || "";
  const [number, detail] = [first(NUMBERS), first(DETAILS)];
  const words = [first(NAMES), first(TITLES)].filter(Boolean).join(": ");
  const usual = [number && `#${number}`, words].filter(Boolean).join(" ");
  if (usual) return detail ? `${usual} (${detail})` : usual;
  const others = Object.entries(attributes).filter(([name, value]) => !COMMON.includes(name) && textOf(value));
  const shown = others.slice(0, OTHERS_SHOWN).map(([name, value]) => `${name}: ${textOf(value)}`);
  return shown.join(", ") || null;
}

/** Its type, repository and subject in one line. */
export function describeEvent(event: EventEnvelope & { repo: string | null; subject: string | null }): string {
  const place = event.repo ? ` in ${placeName(forgeOf(event), event.repo)}` : "";
  return `${event.type}${place}${event.subject ? `: ${event.subject}` : ""}`;
}
