// The parts of the reference that are made from the code. test/unit/docs.test.ts compares them, and `make docs` writes them.
import { actionRegions } from "./actions.js";
import { apiRegions } from "./api.js";
import { commandRegions } from "./commands.js";
import { contextRegions } from "./context-sources.js";
import { eventTypeRegions } from "./event-types.js";
import { expressionRegions } from "./expressions.js";
import { keyRegions } from "./keys.js";

/** By its name, the function that gives a region's Markdown. */
export const REGIONS = {
  ...keyRegions,
  ...expressionRegions,
  ...actionRegions,
  ...contextRegions,
  ...eventTypeRegions,
  ...apiRegions,
  ...commandRegions,
};

const REGION = /^<!-- generated: (.+?) -->$.*?^<!-- end -->$/gms;

export function regionsOf(page) {
  return [...page.matchAll(REGION)].map(([, name]) => name);
}

export function withCurrentRegions(page) {
  return page.replace(REGION, (old, name) => {
    if (!Object.hasOwn(REGIONS, name)) throw new Error(`There is no region "${name}" in scripts/reference/.`);
    // Rewriting would delete all that stands between the two regions.
    if (old.includes("<!-- generated:", 1)) throw new Error(`The region "${name}" lacks its <!-- end -->.`);
    return `<!-- generated: ${name} -->\n\n${REGIONS[name]()}\n\n<!-- end -->`;
  });
}
