/** What repeats and replacements write into an issue. */
import { markersIn, withMarkers, withoutMarkers } from "../ledger/marker.ts";
import { boxesLeft, CARRIED_OVER } from "./boxes.ts";

const SEEN_TAG = "<!-- activity-core:seen -->";
const SEEN_LINE = new RegExp(`_Seen (\\d+) times, last at [^_\\n]*_ ${SEEN_TAG}`);

/** The body as people have left it, with only our count changed. */
export function withSeenLine(body: string, count: number, last: Date): string {
  const line = `_Seen ${count} times, last at ${last.toISOString().slice(0, 16).replace("T", " ")} UTC._ ${SEEN_TAG}`;
  if (SEEN_LINE.test(body)) return body.replace(SEEN_LINE, line);
  return withMarkers(`${withoutMarkers(body)}\n\n${line}`.trimStart(), markersIn(body));
}

export function timesSeen(body: string): number {
  return Math.min(Number(SEEN_LINE.exec(body)?.[1] ?? 1), 1e9);
}

/** The body without our markers and our count. An edit in a browser changes the line ends, so they are made alike. */
export function visibleText(body: string): string {
  return withoutMarkers(body.replace(SEEN_LINE, "")).replaceAll("\r\n", "\n");
}

/** The body of an issue that follows another: a link to it, and its unticked boxes that the new body lacks. */
export function successorBody(body: string, previous: { link: string; body: string }, carryOver: boolean): string {
  const boxes = carryOver ? boxesLeft(visibleText(previous.body), body) : "";
  const link = boxes ? `${CARRIED_OVER} ${previous.link}:\n\n${boxes}` : `Follows ${previous.link}.`;
  return `${body.trimEnd()}\n\n${link}`.trimStart();
}
