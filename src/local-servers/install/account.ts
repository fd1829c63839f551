import { messageOf, UserError } from "../../common/errors.ts";
import { withCacheLock } from "./cache.ts";
import { findOnPath, type Program, type Report, runTool } from "./program.ts";

const NAME = "activity-core-db";

async function lookUp(): Promise<Program["account"]> {
  const match = /uid=(\d+).*?gid=(\d+)/.exec(await runTool("id", NAME).catch(() => ""));
  return match ? { uid: Number(match[1]), gid: Number(match[2]) } : undefined;
}

/**
 * The account that Postgres runs under when we are root, which it refuses to be. It is a dedicated one, because any
 * process of a shared account such as `nobody` could reach the database's files through /proc.
 */
export async function postgresAccount(cache: string, report: Report): Promise<Program["account"]> {
  if (process.getuid?.() !== 0) return undefined;
  if (process.platform !== "linux") throw new UserError("Postgres does not run as root. Run this as a plain user.");
  return (await lookUp()) ?? withCacheLock(cache, "account", async () => (await lookUp()) ?? create(report));
}

async function create(report: Report): Promise<Program["account"]> {
  const useradd = findOnPath("useradd");
  const command = useradd
    ? [useradd, "--system", "--user-group", "--no-create-home", "--home-dir", "/", "--shell", "/bin/false", NAME]
    : ["adduser", "-S", "-D", "-H", NAME];
  report(`Adding the system account ${NAME}, because Postgres does not run as root`);
  try {
    await runTool(...command);
  } catch (error) {
    throw new UserError(
      `Cannot add an account for Postgres: ${messageOf(error)}\nRun this as a plain user, or run: ${command.join(" ")}`,
    );
  }
  return lookUp();
}
