/** The pieces that pages are made of. */
import { DateTime } from "luxon";
import { isLargeInt, type Json, type JsonObject } from "../../common/json.ts";
import { writeYaml } from "../../language/write-yaml.ts";
import { type Content, type Html, html } from "./html.ts";
import { isWebAddress, outsideLink } from "./links.ts";

const TONES = {
  good: ["active", "approved", "completed", "created", "done", "matched", "published"],
  bad: ["broken", "failed", "failing", "missed", "overdue", "parked", "refused", "rule_eval_error", "unreachable"],
  waiting: ["held", "paused", "throttled", "debounced", "waiting_for_approval", "waiting_for_decision", "waiting"],
  busy: ["cancelling", "pending", "rolling_back", "running", "sending"],
};

/** `waiting_for_approval` as "Waiting for approval". */
export function words(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

export function toneOf(status: string): string {
  return Object.entries(TONES).find(([, statuses]) => statuses.includes(status))?.[0] ?? "plain";
}

export function badge(status: string): Html {
  return html`<span class="badge ${toneOf(status)}">${words(status)}</span>`;
}

export function number(count: number): string {
  return count.toLocaleString("en");
}

export { counted } from "../../common/counted.ts";

function utc(instant: string): string {
  return DateTime.fromISO(instant, { zone: "utc" }).toFormat("yyyy-MM-dd HH:mm:ss 'UTC'");
}

function distance(instant: string): string | null {
  const time = DateTime.fromISO(instant, { locale: "en" });
  return Math.abs(time.diffNow().toMillis()) < 1000 ? "just now" : time.toRelative({ rounding: "round" });
}

/** "5 minutes ago" or "in 2 days". */
export function relativeTime(instant: string): Html {
  return html`<time datetime="${instant}" title="${utc(instant)}">${distance(instant)}</time>`;
}

function utcTime(instant: string): Html {
  return html`<time datetime="${instant}">${utc(instant)}</time>`;
}

export function exactTime(instant: string): Html {
  return html`${utcTime(instant)} <span class="quiet short">${distance(instant)}</span>`;
}

export function code(text: Content): Html {
  return html`<code>${text}</code>`;
}

/** Text with its line breaks and blanks. HTML drops the line break that follows `<pre>`. */
export function verbatim(text: string): Html {
  return html`<pre>\n${text}</pre>`;
}

/** It ends with its quote, or with … if it was cut short. Any other quote, as in `5"` or `it's`, begins no value. */
const QUOTED = /(?<![\w\\])r?"(?:[^"\\]|\\.)*(?:"(?!\w)|…)|(?<![\w'\\])r?'(?:[^'\\\n]|\\.)*'/;
const COMMAND = /`([^`]+)`/;
const INSTANT = /(?<= )(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)/;
const MESSAGE_PARTS = new RegExp([QUOTED, COMMAND, INSTANT].map(({ source }) => source).join("|"), "gs");

/**
 * One of the product's messages. What it puts between backticks is shown as code, and its times as on the rest of the
 * page. The values that it quotes stay exactly as they are.
 */
export function message(text: string): Html {
  const parts: Content[] = [];
  let end = 0;
  for (const { 0: whole, 1: command, 2: instant, index } of text.matchAll(MESSAGE_PARTS)) {
    const isTime = instant && DateTime.fromISO(instant).isValid;
    if (!command && !isTime) continue;
    parts.push(text.slice(end, index), isTime ? utcTime(instant) : code(command));
    end = index + whole.length;
  }
  return exact([parts, text.slice(end)]);
}

/** Text whose spaces and line breaks all show. */
export function exact(text: Content): Html {
  return html`<span class="text">${text}</span>`;
}

/** A second, smaller line. */
export function note(content: Content): Content {
  return content && html`<div class="note">${content}</div>`;
}

/** What is wrong with a run, step or task, or what it waits for. */
export function trouble(item: { error: string | null; waiting_for: string | null; losses?: string[] }): Content {
  return [
    item.error && html`<div class="note bad">${message(item.error)}</div>`,
    // The status says so already when it is an approval.
    item.waiting_for && item.waiting_for !== "approval" && note(message(`Waiting for ${item.waiting_for}`)),
    item.losses?.map(note),
  ];
}

export function callout(tone: keyof typeof TONES | "plain", content: Content): Html {
  return html`<div class="callout ${tone}">${content}</div>`;
}

export function card(title: Content, body: Content, aside?: Content): Html {
  return html`<section class="card">
    <header><h2>${title}</h2>${aside && html`<div class="row">${aside}</div>`}</header>
    ${body}
  </section>`;
}

export function padded(content: Content): Html {
  return html`<div class="padded">${content}</div>`;
}

export function empty(title: string, advice: Content, command?: string): Html {
  return html`<div class="empty"><strong>${title}</strong><p>${advice}</p>${command && verbatim(command)}</div>`;
}

/** Names with their values. Those without a value are left out. */
export function facts(values: Record<string, Content>): Html {
  const given = Object.entries(values).filter(([, value]) => value || value === 0);
  return html`<dl>${given.map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;
}

export function factsCard(title: Content, values: Record<string, Content>, aside?: Content): Html {
  return card(title, padded(facts(values)), aside);
}

/** Every key of a step's input or an event's attributes, with nothing left out or shortened. */
export function data(object: JsonObject | Json[]): Html {
  if (Array.isArray(object)) return html`${datum(object)}`;
  const entries = Object.entries(object);
  return html`<dl class="data">${entries.map(([name, value]) => html`<dt>${name}</dt><dd>${datum(value)}</dd>`)}</dl>`;
}

export function datum(value: Json): Content {
  if (value === "" || (Array.isArray(value) && value.length === 0)) return html`<span class="quiet">empty</span>`;
  if (typeof value === "string") {
    if (isWebAddress(value)) return outsideLink(value);
    return value.includes("\n") ? verbatim(value) : exact(value);
  }
  if (Array.isArray(value) && value.every((item) => typeof item === "string")) return codes(value);
  if (isLargeInt(value)) return code(value.$int);
  return typeof value === "object" && value ? verbatim(writeYaml(value)) : code(String(value));
}

export function codes(names: readonly string[]): Content {
  return names.length > 0 && names.map((name) => html`${code(name)} `);
}

export type Columns<Item> = Record<string, (item: Item) => Content>;

/** On a narrow screen each row becomes a block, whose cells are named by `data-label`. */
export function table<Item>(items: readonly Item[], columns: Columns<Item>): Html {
  const cells = Object.entries(columns);
  const row = (item: Item): Html =>
    html`<tr>${cells.map(([name, cell]) => html`<td data-label="${name}"><div>${cell(item)}</div></td>`)}</tr>`;
  return html`<table class="list">
    <thead><tr>${cells.map(([name]) => html`<th scope="col">${name}</th>`)}</tr></thead>
    <tbody>${items.map(row)}</tbody>
  </table>`;
}
