/**
 * Some senders report the state of a subject, such as an alert, again and again. Its text cannot show whether a report
 * is a repeat or a return to an earlier state, so each is compared with the subject's previous one.
 */

import { groupBy } from "../../common/group-by.ts";
import { digest, type Json } from "../../common/json.ts";
import type { EventEnvelope } from "../../language/event.ts";
import type { Queries } from "../../store/database.ts";
import type { SubjectState } from "../../store/generated/client.ts";

export async function readSubjects(tx: Queries, envelopes: EventEnvelope[]) {
  const reports = envelopes.flatMap(({ report }) => report ?? []);
  const history = groupBy(reports.length > 0 ? await relevantRows(tx, reports) : [], (row) => row.subject);
  const changed = new Set<SubjectState>();

  return {
    /** For a new event. */
    add({ report, attributes }: EventEnvelope): Pick<EventEnvelope, "cause" | "repeat"> {
      if (!report) return {};
      const content = digest(attributes);
      const earlier = history.get(report.subject) ?? [];
      const last = earlier.at(-1);
      if (last?.state === report.state) {
        const repeat = last.content === content ? "unchanged" : "changed";
        last.content = content;
        changed.add(last);
        return { cause: last.cause, repeat };
      }
      // It depends on nothing but the reports, so that a restored or new database finds the issues that it has led to.
      const cause = `${digest(report)}-${earlier.filter(({ state }) => state === report.state).length + 1}`;
      const added = { ...report, ordinal: (last?.ordinal ?? 0) + 1, cause, content };
      history.set(report.subject, [...earlier, added]);
      changed.add(added);
      return { cause };
    },

    async save() {
      if (changed.size === 0) return;
      await tx.$executeRaw`
        INSERT INTO subject_states
        SELECT * FROM json_populate_recordset(NULL::subject_states, ${JSON.stringify([...changed])}::json)
        ON CONFLICT (subject, ordinal) DO UPDATE SET content = excluded.content`;
    },
  };
}

type Report = NonNullable<EventEnvelope["report"]>;

/** Of each subject, its latest state and the times that it was in a reported one, oldest first. */
async function relevantRows(tx: Queries, reports: Report[]): Promise<SubjectState[]> {
  const rows = await tx.$queryRaw<SubjectState[]>`
    SELECT DISTINCT found.*
    FROM json_to_recordset(${JSON.stringify(reports)}::json) AS wanted(subject text, state text), LATERAL (
      (SELECT * FROM subject_states WHERE subject = wanted.subject ORDER BY ordinal DESC LIMIT 1)
      UNION ALL SELECT * FROM subject_states WHERE subject = wanted.subject AND state = wanted.state) found
    ORDER BY ordinal`;
  const seen = new Set(rows.map(({ subject }) => subject));
  const unseen = reports.filter(({ subject }) => !seen.has(subject));
  return [...rows, ...(await statesStoredAsIds(tx, unseen))];
}

/** While its mapping had no `subject`, a report was stored with its state as its id. */
async function statesStoredAsIds(tx: Queries, reports: Report[]): Promise<SubjectState[]> {
  const where = { id: { in: reports.map(({ state }) => state) } };
  const events = await tx.event.findMany({ where, select: { id: true, attributes: true } });
  const attributesOf = new Map(events.map(({ id, attributes }) => [id, attributes as Json]));
  // Reversed, so that the first report of a subject is the one that stays.
  const firsts = new Map(reports.toReversed().map((report) => [report.subject, report]));
  return [...firsts.values()]
    .filter(({ state }) => attributesOf.has(state))
    .map((report) => ({ ...report, ordinal: 0, cause: report.state, content: digest(attributesOf.get(report.state)) }));
}
