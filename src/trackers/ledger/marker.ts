/** The hidden lines by which we find our own issues and comments. Templates never let copied text produce one. */

const WITH_ID = /<!-- activity-core:([0-9a-f]{32}) -->/g;
/** One with an id, or the note in which a keyed issue keeps its key's state. */
const MARKER = /<!-- activity-core:(?:[0-9a-f]{32}|key [\w .+-]{1,100}) -->/g;
/** What every marker begins with. */
export const ANY_MARKER = "<!-- activity-core:";

export function markerOf(content: string): string {
  return `${ANY_MARKER}${content} -->`;
}

/** The ids in the text's markers. */
export function markedWrites(text: string): string[] {
  return [...text.matchAll(WITH_ID)].map((match) => match[1] ?? "");
}

export function markersIn(text: string): string[] {
  return text.match(MARKER) ?? [];
}

export function withoutMarkers(text: string): string {
  return text.replace(MARKER, "").trimEnd();
}

/** The text, ending in these markers and no others. */
export function withMarkers(text: string, markers: string[]): string {
  return [withoutMarkers(text), ...markers].filter(Boolean).join("\n\n");
}
