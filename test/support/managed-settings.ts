import { loadSettings } from "../../src/config/settings.ts";

/** Settings under which every server is managed in `folder`, whatever addresses the developer's shell holds. */
export function managedSettings(folder: string, variables: Record<string, string> = {}) {
  const { ACTIVITY_CACHE_DIR, XDG_CACHE_HOME, TEMPORAL_DOWNLOAD_URL } = process.env;
  const installing = { ACTIVITY_CACHE_DIR, XDG_CACHE_HOME, TEMPORAL_DOWNLOAD_URL };
  return loadSettings({ ...installing, ACTIVITY_DATA_DIR: ".", ...variables }, folder);
}
