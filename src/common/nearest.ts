import { distance } from "fastest-levenshtein";

/** The candidate that `name` is most likely a slip for, or null when none is close. Letter case is ignored. */
export function nearest(name: string, candidates: Iterable<string>): string | null {
  const typed = name.toLowerCase();
  // Two swapped letters count as two edits.
  let fewestEdits = (typed.length <= 2 ? 1 : Math.max(2, Math.floor(typed.length / 4))) + 1;
  let best: string | null = null;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - typed.length) >= fewestEdits) continue;
    const edits = distance(typed, candidate.toLowerCase());
    if (edits < fewestEdits) {
      fewestEdits = edits;
      best = candidate;
    }
  }
  return best;
}

/** `; did you mean "x"?`, or nothing. */
export function suggestion(typed: string, candidates: Iterable<string>): string {
  const meant = nearest(typed, candidates);
  return meant === null ? "" : `; did you mean "${meant}"?`;
}
