/** Patterns for names of repositories, actions and definitions: `*` is any text, and letter case does not matter. */

/** Whether one of the globs takes the name in, and none that starts with `!` leaves it out. */
export function isAmong(name: string, globs: readonly string[]): boolean {
  const excluded = globs.some((glob) => glob.startsWith("!") && fits(name, glob.slice(1)));
  return !excluded && globs.some((glob) => fits(name, glob));
}

/** Whether the globs may take in any repository of this owner. */
export function reachesOwner(owner: string, globs: readonly string[]): boolean {
  const owners = globs.filter((glob) => !glob.startsWith("!") || glob.endsWith("/*"));
  return isAmong(
    owner,
    owners.map((glob) => glob.replace(/\/.*/, "")),
  );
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
