/** On a forge, a keyed issue notes the last cause that changed its text or closed it. A lost record is rebuilt from that. */
import { markerOf, markersIn, withMarkers } from "../ledger/marker.ts";
import type { Position } from "./order.ts";

export interface KeyNote extends Position {
  state: "open" | "resolved";
}

const NOTE = /<!-- activity-core:key (open|resolved) ([\de.+-]+) (\w+) (-?\d{1,15}) -->/;

export function noteMarker({ state, order, scale, beganAt }: KeyNote): string {
  return markerOf(`key ${state} ${order} ${scale} ${beganAt.getTime()}`);
}

export function noteIn(body: string): KeyNote | null {
  const [, state, order, scale, began] = NOTE.exec(body) ?? [];
  if (!scale || !Number.isFinite(Number(order))) return null;
  return { state: state as KeyNote["state"], order: Number(order), scale, beganAt: new Date(Number(began)) };
}

/** The body with these markers in place of its note, and with the others that it had. */
export function withKeyMarkers(body: string, markers: string[]): string {
  const others = markersIn(body).filter((marker) => !NOTE.test(marker) && !markers.includes(marker));
  return withMarkers(body, [...markers, ...others]);
}
