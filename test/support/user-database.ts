/** A database of the user's own application, for table sources. No role in it is a superuser. */
import pg from "pg";
import { freshDatabase, query, uniqueName } from "./servers.ts";

export const PASSWORD = "password-of-the-source";

/** `owner` owns the database, and `app` gets only the rights that a test grants it. Call `close` at the end. */
export async function userDatabase(setup: string) {
  const adminUrl = await freshDatabase();
  const [owner, app] = [uniqueName("owner"), uniqueName("app")];
  await query(
    adminUrl,
    `CREATE ROLE ${owner} LOGIN PASSWORD '${PASSWORD}'; CREATE ROLE ${app} LOGIN PASSWORD '${PASSWORD}';
     ALTER DATABASE ${new URL(adminUrl).pathname.slice(1)} OWNER TO ${owner}`,
  );
  const urlOf = (username: string) => Object.assign(new URL(adminUrl), { username, password: PASSWORD }).href;
  const clients: pg.Client[] = [];

  /** A connection that stays open. It gives the rows of the last statement. */
  async function session(role = owner) {
    const client = new pg.Client(urlOf(role));
    clients.push(client);
    await client.connect();
    return async (sql: string): Promise<any[]> => [await client.query(sql)].flat().at(-1)?.rows ?? [];
  }
  const sql = await session();
  await sql(setup.replaceAll("APP", app));
  const close = () => Promise.all(clients.map((client) => client.end()));
  return { adminUrl, url: urlOf(owner), owner, app, urlOf, sql, session, close };
}

/** An event type that passes a change on as it is. `keys` are further lines of its mapping. */
export function changeType(type: string, keys: string, more = "") {
  return `---
type: ${type}
publisher: acme/crm
attributes: { operation: string, old: dyn, new: dyn }
---
\`\`\`mapping
source: crm
${keys}
attributes: { operation: payload.operation, old: payload.old, new: ${more || "payload.new"} }
\`\`\`
`;
}
