/**
 * What a press of a button came to. A notice is stored with the session, and the session's next page takes it, so no
 * address can forge one or bring one back.
 */
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { inMs } from "../common/backoff.ts";
import { type ChangeReport, describeChange } from "../common/change.ts";
import { MINUTE, SECOND } from "../common/duration.ts";
import { UserError } from "../common/errors.ts";
import { digest } from "../common/json.ts";
import { asJson } from "../store/database.ts";
import { type Fields, withQuery } from "./view/links.ts";
import type { Visit } from "./visit.ts";

export interface Notice {
  tone: "good" | "waiting";
  text: string;
  /** What the form had in its fields for typing, and the address of the page that is to show it again. */
  typed?: { page?: string; fields: Fields };
}

/** The name of a field begins with this if its text is to outlast the press of a button. */
export const TYPED = "typed-";

/** A notice that no page has taken by then is out of date, and a press that has not ended is given up. */
const KEPT_MS = 5 * MINUTE;
/** For this long after its end, the same form sent again is the second half of a double click. */
const REPEAT_MS = 10 * SECOND;
const POLL_MS = 50;

/**
 * Carries out what a form asks for, and leaves its notice for the page that follows. The two posts of a double click
 * have the same fields, `press` among them: the second waits for the first, and shares its notice. The page that the
 * browser gave up at the second click may take that notice at any time, so a cookie has the next page show it regardless.
 */
export async function carryOut(visit: Visit, operation: () => Promise<ChangeReport>): Promise<void> {
  const { consoleNotice } = visit.store.db;
  const { sessionHash: session_hash, path, fields } = visit;
  const where = { session_hash, press: fields.press ? digest([path, fields]) : randomUUID() };
  const old = [{ at: { lt: inMs(-KEPT_MS) } }, { shown: true, at: { lt: inMs(-REPEAT_MS) } }];
  await consoleNotice.deleteMany({ where: { session_hash, OR: old } });
  const giveUpAt = Date.now() + MINUTE;
  for (;;) {
    if ((await consoleNotice.createMany({ data: { ...where, at: new Date() }, skipDuplicates: true })).count > 0) break;
    if ((await consoleNotice.findFirst({ where }))?.notice) return visit.repeatedPress.set(where.press);
    if (Date.now() > giveUpAt) {
      throw new UserError("This was sent before, and has not ended yet. Reload the page to see how it stands.");
    }
    await sleep(POLL_MS);
  }
  try {
    const kept = Object.fromEntries(Object.entries(fields).filter(([name]) => name.startsWith(TYPED)));
    const typed = { page: fields.back, fields: kept };
    const notice: Notice = { ...(await operation().then(noticeOfChange, noticeOfRefusal)), typed };
    await consoleNotice.updateMany({ where, data: { notice: asJson(notice), at: new Date() } });
  } catch (error) {
    await consoleNotice.deleteMany({ where });
    throw error;
  }
}

function noticeOfChange(change: ChangeReport): Notice {
  return { tone: change.changed.length > 0 && !change.warning ? "good" : "waiting", text: describeChange(change) };
}

/** A page that was out of date is no mistake of its reader's, who gets it afresh with the reason. */
function noticeOfRefusal(error: unknown): Notice {
  if (!(error instanceof UserError) || (error.kind !== "conflict" && error.kind !== "not_found")) throw error;
  const said = error.message.startsWith("Nothing has changed");
  return { tone: "waiting", text: said ? error.message : `Nothing has changed. ${error.message}` };
}

/** The notices that this session has not been shown yet. */
export async function takeNotices({ store, sessionHash, repeatedPress }: Visit): Promise<Notice[]> {
  const rows = await store.db.$queryRaw<{ notice: Notice }[]>`
    WITH taken AS (
      UPDATE console_notices SET shown = true
      WHERE session_hash = ${sessionHash} AND (NOT shown OR press = ${repeatedPress.take() ?? ""})
        AND notice IS NOT NULL AND at > ${inMs(-KEPT_MS)}
      RETURNING notice, at)
    SELECT notice FROM taken ORDER BY at`;
  return rows.map((row) => row.notice);
}

/** What had been typed on this page when one of its buttons was pressed. */
export function typedOn({ path, fields }: Visit, notices: Notice[]): Fields | undefined {
  return notices.findLast(({ typed }) => typed?.page === withQuery(path, fields))?.typed?.fields;
}
