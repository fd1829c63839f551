/** Raises one event when a file in a repository breaks, and one when it is mended or gone. */

import { digest } from "../../common/json.ts";
import { formatInstant } from "../../language/calendar/instant.ts";
import type { Queries } from "../../store/database.ts";
import { raiseEvent } from "../../store/events.ts";

export type BrokenFile = { file: string; line: number; definition_id: string; owner: string };
export type Alert = BrokenFile & { since: string };

/** Gives the alerts that are open afterwards. The error's text stays out: it may quote a private repository. */
export async function updateFileAlerts(
  tx: Queries,
  { name: source, commit, version }: { name: string; commit: string | null; version: number },
  open: Alert[],
  broken: BrokenFile[],
): Promise<Alert[]> {
  const raise = (type: string, attributes: Omit<Alert, "line">): Promise<void> =>
    raiseEvent(tx, {
      id: digest([type, source, version, attributes]),
      type,
      attributes: { source, commit: commit ?? "", ...attributes },
    });

  const brokenNow = new Set(broken.map(({ file }) => file));
  for (const { line: _, ...alert } of open) if (!brokenNow.has(alert.file)) await raise("definition.mended", alert);
  const alerts = new Map(open.filter(({ file }) => brokenNow.has(file)).map((alert) => [alert.file, alert]));
  for (const one of broken) {
    if (alerts.has(one.file)) continue;
    const alert = { ...one, since: formatInstant(Date.now()) };
    alerts.set(one.file, alert);
    await raise("definition.broken", alert);
  }
  return [...alerts.values()];
}
