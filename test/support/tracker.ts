import { loadSettings } from "../../src/config/settings.ts";

/** The tracker of that name, as these variables set it up. */
export function trackerOf(name: string, variables: Record<string, string>) {
  return loadSettings(variables, import.meta.dirname).trackers.find((tracker) => tracker.name === name);
}
