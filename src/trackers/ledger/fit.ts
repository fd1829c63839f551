import { visibleText } from "../keyed/text.ts";
import type { Issue, IssuePatch, IssueSink } from "../sink.ts";
import { markedWrites, markersIn, withMarkers } from "./marker.ts";

/** Room for the markers, and for the line that a repeat adds. */
const BODY_RESERVE = 400;
const SHORTEST_CUT = 250;
const CUT_NOTE = { title: "…", body: "…\n\n_The rest was too long for this tracker._" };

/**
 * Shortens a text to what the sink takes, and adds to `warnings` if it had to. Templates allow for a cut this late: it
 * sets no mention free by taking the end of a code span.
 */
export function fit(sink: IssueSink, field: "title" | "body", text: string, warnings: string[]): string {
  const limit = sink.limits[field] - (field === "body" ? BODY_RESERVE : 0);
  if (text.length <= limit) return text;
  warnings.push(`The ${field} had ${text.length} characters, and was cut to the ${limit} that fit.`);
  return cut(text, limit - CUT_NOTE[field].length) + CUT_NOTE[field];
}

/** Whether the tracker takes this body whole, with room to spare for a count of repeats. */
export function fitsWhole(sink: IssueSink, body: string): boolean {
  const text = visibleText(body);
  return body.length <= sink.limits.body && fit(sink, "body", text, []) === text;
}

/** `issue` is its state just before. A new body keeps the old one's markers. */
export function fittedPatch(sink: IssueSink, issue: Issue, wanted: IssuePatch, warnings: string[]): IssuePatch {
  const patch = { ...wanted };
  if (patch.title !== undefined) patch.title = fit(sink, "title", patch.title, warnings);
  if (patch.body !== undefined && markedWrites(patch.body).length === 0) {
    patch.body = withMarkers(fit(sink, "body", patch.body, warnings), markersIn(issue.body));
  }
  return patch;
}

/** Between words where it can, since half of a name or number would point at someone else. */
function cut(text: string, length: number): string {
  const head = text.slice(0, length + 1);
  const space = Math.max(head.lastIndexOf(" "), head.lastIndexOf("\n"));
  const kept = text.slice(0, space >= Math.max(length - 40, SHORTEST_CUT) ? space : length);
  return kept.isWellFormed() ? kept : kept.slice(0, -1);
}
