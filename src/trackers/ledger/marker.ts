/** The hidden line by which we find our own issues and comments. Templates never let copied text produce it. */

const MARKER = /<!-- activity-core:([0-9a-f]{32}) -->/g;
/** What every marker begins with. */
export const ANY_MARKER = "<!-- activity-core:";

export function markerOf(writeId: string): string {
  return `${ANY_MARKER}${writeId} -->`;
}

export function markedWrites(text: string): string[] {
  return [...text.matchAll(MARKER)].map((match) => match[1] ?? "");
}

export function withoutMarkers(text: string): string {
  return text.replace(MARKER, "").trimEnd();
}

/** The text, ending in the markers of these writes. */
export function withMarkers(text: string, writeIds: string[]): string {
  return [withoutMarkers(text), ...writeIds.map(markerOf)].filter(Boolean).join("\n\n");
}
