/** Patterns for names of repositories, actions and definitions: `*` is any text, and letter case does not matter. */

/** Whether one of the globs takes the name in, and none that starts with `!` leaves it out. */
export function isAmong(name: string, globs: readonly string[]): boolean {
  const excluded = globs.some((glob) => glob.startsWith("!") && fits(name, glob.slice(1)));
  return !excluded && globs.some((glob) => fits(name, glob));
}

/** Whether the globs may take in any repository of this owner. Where names nest, an owner may be `group/subgroup`. */
export function reachesOwner(owner: string, globs: readonly string[]): boolean {
  const depth = owner.split("/").length;
  // Leaving out one repository does not leave out its owner.
  const isLeftOut = globs.some(
    (glob) => glob.startsWith("!") && glob.endsWith("/*") && fits(`${owner}/`, glob.slice(1)),
  );
  return !isLeftOut && globs.some((glob) => fits(owner, glob.split("/", depth).join("/")));
}

/** `NAME:acme/*` is about that tracker alone. `glob` is the rest, with its `!`. */
export function splitGlob(written: string): { tracker: string | null; glob: string } {
  const [, not = "", tracker, rest] = /^(!?)([^:/]*):(.*)$/s.exec(written) ?? [];
  return tracker === undefined
    ? { tracker: null, glob: written }
    : { tracker: tracker.toLowerCase(), glob: not + rest };
}

/** Those that hold on this tracker. Where it is not known yet, they take in whatever some tracker's might. */
export function globsOn(tracker: string | null, globs: readonly string[]): string[] {
  return globs
    .map(splitGlob)
    .filter((one) => one.tracker === null || (tracker === null ? !one.glob.startsWith("!") : one.tracker === tracker))
    .map(({ glob }) => glob);
}

/** One pass from left to right, so that no pattern can be slow. */
function fits(name: string, glob: string): boolean {
  const text = name.toLowerCase();
  const [first = "", ...middle] = glob.toLowerCase().split("*");
  const last = middle.pop();
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let end = first.length;
  for (const part of middle) {
    const start = text.indexOf(part, end);
    if (start < 0) return false;
    end = start + part.length;
  }
  return text.slice(end).endsWith(last);
}
