/** A run's timeline: a row for each entry, with a bar that shows its place in the whole. */
import { roughDuration } from "../../common/duration.ts";
import { digest } from "../../common/json.ts";
import type { TimelineEntry } from "../../operations/timeline.ts";
import { type Content, type Html, html } from "./html.ts";
import { eventLink, link, outsideLink, pathOf } from "./links.ts";
import * as ui from "./parts.ts";

/** In percent of the whole, so that a moment can be seen too. */
const LEAST_WIDTH = 1.2;

export function timelineCard(entries: TimelineEntry[]): Html {
  const start = Math.min(...entries.map(({ at }) => Date.parse(at)));
  const length = Math.max(...entries.map(({ at, duration_ms }) => Date.parse(at) + (duration_ms ?? 0))) - start;
  const percent = (ms: number): number => (100 * ms) / Math.max(length, 1);
  const rows = entries.map((entry, index) => {
    const { key, at, duration_ms, open, status, by, detail } = entry;
    const width = Math.max(percent(duration_ms ?? 0), LEAST_WIDTH);
    const x = Math.min(percent(Date.parse(at) - start), 100 - width);
    const day = at.slice(0, 10);
    // The bar is drawn with attributes, since the Content-Security-Policy allows no inline style.
    return html`<li id="entry-${digest(key).slice(0, 12)}" class="${toneOf(entry)}">
      <time datetime="${at}" title="${at}">${at.slice(11, 19)}${!entries[index - 1]?.at.startsWith(day) && html`<small>${day}</small>`}</time>
      <div class="what">
        ${titleOf(entry)} ${status && ui.badge(status)} ${by && html`by <strong><bdi>${by}</bdi></strong>`}
        ${ui.note(detail && html`<bdi>${entry.kind === "decision" ? detail : ui.message(detail)}</bdi>`)}
      </div>
      <svg aria-hidden="true"><rect x="${x.toFixed(2)}%" width="${width.toFixed(2)}%" height="100%" rx="3"/></svg>
      <span class="took">${duration_ms !== null && roughDuration(duration_ms)}${open && " so far"}</span>
    </li>`;
  });
  const lasts = entries.some((entry) => entry.open) ? "so far" : "in all";
  return ui.card(
    "Timeline",
    html`<ol class="timeline">${rows}</ol>`,
    ui.note(`${roughDuration(length)} ${lasts} · UTC`),
  );
}

function toneOf({ kind, status }: TimelineEntry): string {
  const ofStatus = status && ui.toneOf(status);
  return ofStatus || { wait: "waiting", decision: "busy" }[kind as string] || "plain";
}

function titleOf({ title, subject }: TimelineEntry): Content {
  const text = html`<bdi>${title}</bdi>`;
  if (!subject) return text;
  if (subject.type === "issue") return outsideLink(subject.id, text);
  return subject.type === "approval" ? link(pathOf("approvals", subject.id), text) : eventLink(subject.id, text);
}
