/** Writes many rows with different values in one statement, which Prisma's client cannot do for updates. */
import { cleanText } from "../language/events/values.ts";
import type { Queries } from "./database.ts";
import { Prisma } from "./generated/client.ts";
import { locking, together } from "./together.ts";

/** Plain objects as rows of the table's type, for the FROM of a statement. A column that one lacks is null. */
function asRows(table: string, rows: object[]): Prisma.Sql {
  const json = JSON.stringify(rows, (_key, value: unknown) => {
    if (typeof value === "bigint") return String(value);
    return typeof value === "string" ? cleanText(value) : value;
  });
  return Prisma.sql`json_populate_recordset(NULL::${Prisma.raw(table)}, ${json}::json)`;
}

/** The names are those of our own objects' keys, and never come from outside. */
function columnsOf(rows: object[]): string[] {
  const names = new Set<string>();
  for (const row of rows) for (const [name, value] of Object.entries(row)) if (value !== undefined) names.add(name);
  return [...names];
}

/** Inserts the rows in their order, and gives the ids of those that were not there yet. */
export async function insertRows(queries: Queries, table: string, rows: { id: string }[]): Promise<Set<string>> {
  const columns = Prisma.raw(columnsOf(rows).join(", "));
  const added = await queries.$queryRaw<{ id: string }[]>`
    INSERT INTO ${Prisma.raw(table)} (${columns}) SELECT ${columns} FROM ${asRows(table, rows)}
    ON CONFLICT DO NOTHING RETURNING id`;
  return new Set(added.map(({ id }) => id));
}

interface Change<Row> {
  /** The row is changed only if it has these values. */
  where: { id: string } & Partial<Row>;
  data: Partial<Row>;
}

/** Gives a function that changes one row of the table, and says whether it did. Changes of the same columns share a statement. */
export function rowUpdater<Row>(table: string): (queries: Queries, change: Change<Row>) => Promise<boolean> {
  const name = Prisma.raw(table);

  async function update(queries: Queries, changes: Change<Row>[]): Promise<(true | undefined)[]> {
    const [conditions, values] = [changes.map(({ where }) => where), changes.map(({ data }) => data)];
    const assignments = columnsOf(values).map((column) => `${column} = data.${column}`);
    const matches = columnsOf(conditions).map((column) => `stored.${column} = wanted.${column}`);
    const changed = await queries.$queryRaw<{ place: number }[]>`
      UPDATE ${name} stored SET ${Prisma.raw(assignments.join(", "))}
      FROM ${asRows(table, conditions)} WITH ORDINALITY wanted
        JOIN ${asRows(table, values)} WITH ORDINALITY data USING (ordinality)
      WHERE stored.id = ANY(ARRAY(
          SELECT id FROM ${name} WHERE id = ANY(${conditions.map(({ id }) => id)}::text[]) ${locking(changes)}))
        AND ${Prisma.raw(matches.join(" AND "))}
      RETURNING ordinality::int - 1 AS place`;
    const results: true[] = [];
    for (const { place } of changed) results[place] = true;
    return results;
  }

  const byColumns = new Map<string, (queries: Queries, change: Change<Row>) => Promise<true | undefined>>();
  return async (queries, change) => {
    const columns = `${columnsOf([change.where])} ${columnsOf([change.data])}`;
    const apply = byColumns.get(columns) ?? together(update, { lingers: true });
    byColumns.set(columns, apply);
    return (await apply(queries, change)) ?? false;
  };
}
