/** Moves a source's changes from its outbox into ours, a batch at a time. */
import { MINUTE, SECOND } from "../../common/duration.ts";
import { UserError } from "../../common/errors.ts";
import { groupBy } from "../../common/group-by.ts";
import type { EventEnvelope } from "../../language/event.ts";
import { installationId } from "../../store/source-readers.ts";
import { eventsOf, type Parked, parkedArrival, sendAllToRouter } from "../intake.ts";
import type { Reader, ReaderParts, Turn } from "../reader.ts";
import type { ReadSource } from "../registry.ts";
import { openDatabase, type SourceDatabase } from "./database.ts";
import { inspect, notInstalled } from "./inspect.ts";
import type { TableMapping } from "./kind.ts";
import { layoutOfSource } from "./layout.ts";
import { BATCH, type Change, Outbox, PROBE, readerLabel } from "./outbox.ts";
import { decimalColumns, payloadOf, readRow } from "./payload.ts";

export { connect } from "./connect.ts";
export { diagnose, leftovers } from "./diagnose.ts";

/** How often the outbox is looked at: while there has been a change in the last minute, and otherwise. */
const PAUSE_MS = { busy: 50, quiet: 700 };
const INSPECTION_MS = 5 * SECOND;
/** A long backlog stays at its source, so that other events do not queue up behind it. */
const MAX_UNROUTED = 2 * BATCH;

interface Survey {
  outbox: Outbox;
  at: number;
  waiting: number;
  /** The changes that stay in the outbox. */
  stuck: number;
  trouble?: string;
}

export function openReader(source: ReadSource<TableMapping>, { db, settings, log, onOutbox }: ReaderParts): Reader {
  const layout = layoutOfSource(source);
  const mappingsOf = groupBy(source.mappings, ({ mapping }) => mapping.table);
  let connection: { database: SourceDatabase; installation: string } | undefined;
  let survey: Survey | undefined;
  let lastChangeAt = Number.NEGATIVE_INFINITY;
  let isBehind = false;

  async function takeSurvey(database: SourceDatabase, installation: string): Promise<Survey> {
    const { schema, mismatches, faults } = await inspect(database, layout);
    if (!schema) throw new UserError(notInstalled(layout));
    const outbox = new Outbox(database, layout, schema);
    const backlog = await outbox.backlog();
    if (!survey && backlog.waiting > 0) await outbox.putRestoredFirst();
    if (!backlog.claimant) await outbox.claim(installation);
    const troubles = [...mismatches, ...faults, ...outbox.troubles(backlog, installation)];
    const { waiting, unlisted, tooLarge } = backlog;
    return {
      outbox,
      at: performance.now(),
      waiting,
      stuck: unlisted + tooLarge,
      trouble: troubles.join(" ") || undefined,
    };
  }

  async function store(database: SourceDatabase, changes: Change[]): Promise<void> {
    const decimals = await decimalColumns(database, layout.tables);
    const envelopes: EventEnvelope[] = [];
    const parked: Parked[] = [];
    for (const { at, txid, table_name: table, old_row, new_row } of changes) {
      const [before, after] = [old_row, new_row].map((row) =>
        row ? readRow(row, decimals.get(table) ?? new Set()) : null,
      );
      for (const mapping of mappingsOf.get(table) ?? []) {
        const payload = payloadOf(before ?? null, after ?? null, mapping.mapping.columns);
        if (!payload) continue;
        const arrival = { id: `${at} ${txid}`, payload, headers: { table }, at: new Date(at) };
        try {
          for (const envelope of eventsOf(mapping, arrival)) envelopes.push(envelope);
        } catch (error) {
          parked.push(parkedArrival(mapping, arrival, error));
        }
      }
    }
    await sendAllToRouter(db, envelopes);
    if (envelopes.length > 0) onOutbox();
    if (!parked[0]) return;
    await db.parkedMessage.createMany({ data: parked, skipDuplicates: true });
    log.warn(
      { source: source.id, count: parked.length },
      `Parked changes, see \`activity-core parked\`: ${parked[0].reason}`,
    );
  }

  async function turn(): Promise<Turn> {
    if (!connection) {
      const installation = await installationId(db);
      connection = { installation, database: openDatabase(layout.source, settings, readerLabel(installation)) };
    }
    const { database, installation } = connection;
    if (!survey || performance.now() - survey.at > INSPECTION_MS) survey = await takeSurvey(database, installation);
    const { outbox, trouble } = survey;
    if (isBehind) {
      const isRouterBehind = await db.outboxEvent.findFirst({
        select: { seq: true },
        orderBy: { seq: "asc" },
        skip: MAX_UNROUTED,
      });
      if (isRouterBehind) return { pauseMs: PAUSE_MS.busy, backlog: survey.waiting, trouble };
    }

    const readUntil = new Date();
    const started = performance.now();
    const { changes, isFull } = await outbox.read(installation);
    const readingMs = performance.now() - started;
    if (changes.length > 0) {
      await store(database, changes);
      await outbox.delete(changes);
      lastChangeAt = performance.now();
    }
    isBehind = isFull;
    // `connect` has just run, so what was wrong may be mended.
    if (changes.some(({ table_name }) => table_name === PROBE)) survey.at = Number.NEGATIVE_INFINITY;
    if (isFull) return { pauseMs: 0, backlog: survey.waiting, trouble };
    const pauseMs = performance.now() - lastChangeAt < MINUTE ? PAUSE_MS.busy : PAUSE_MS.quiet;
    // Each look passes over the changes that stay, and must not keep the user's database busy with that.
    const restMs = survey.stuck > BATCH ? 10 * readingMs : 0;
    return { pauseMs: Math.max(pauseMs, restMs), backlog: survey.stuck, readUntil, trouble };
  }

  return {
    turn: () =>
      turn().catch((error: unknown) => {
        survey = undefined;
        throw error;
      }),
    backoff: { minMs: SECOND, maxMs: 5 * SECOND },
    close: async () => connection?.database.close(),
  };
}
