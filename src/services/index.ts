import { join } from "node:path";
import type { Role } from "../roles.ts";
import type { Settings } from "../settings.ts";
import { freeBytes } from "./disk.ts";
import type { Report } from "./install/program.ts";
import { servingState, shareAll } from "./lifecycle/share.ts";
import { natsServer, natsUrl, unsyncedFolderOf } from "./nats.ts";
import { postgresServer, postgresUrl } from "./postgres.ts";
import { temporalAddresses, temporalServer } from "./temporal.ts";

export type ServerName = "postgres" | "nats" | "temporal";

/** The addresses of the wanted servers. Those of managed Postgres and NATS hold a password: never print them. */
export type Servers<Wanted extends ServerName = ServerName> = {
  /** Stops each managed server that no other process uses. Safe to call twice. */
  release(): Promise<void>;
} & ("postgres" extends Wanted ? { databaseUrl: string } : unknown) &
  ("nats" extends Wanted ? { natsUrl: string; unsyncedFolder?: string } : unknown) &
  ("temporal" extends Wanted ? { temporalAddress: string; temporalUiUrl?: string } : unknown);

export function serversFor(roles: Role[]): ServerName[] {
  return [
    "postgres",
    ...(roles.some((role) => role !== "worker") ? (["nats"] as const) : []),
    ...(roles.includes("worker") ? (["temporal"] as const) : []),
  ];
}

/** For each wanted server: the address in the settings, else that of a managed server, started or joined. */
export async function acquireServers<Wanted extends ServerName>(
  settings: Settings,
  wanted: readonly Wanted[],
  report: Report,
): Promise<Servers<Wanted>> {
  const given = givenAddresses(settings);
  const kinds = { postgres: postgresServer(settings), nats: natsServer(settings), temporal: temporalServer(settings) };
  const managed = wanted.filter((name) => !given[name]).map((name) => kinds[name]);
  const { ports, release } = await shareAll(managed, report);

  const [postgres, nats, temporal] = [ports.get(kinds.postgres), ports.get(kinds.nats), ports.get(kinds.temporal)];
  const local = temporal && temporalAddresses(temporal);
  const servers = {
    databaseUrl: postgres ? postgresUrl(kinds.postgres.home, postgres) : given.postgres,
    natsUrl: nats ? natsUrl(kinds.nats.home, nats) : given.nats,
    unsyncedFolder: nats && unsyncedFolderOf(kinds.nats.home),
    temporalAddress: local?.temporalAddress ?? given.temporal,
    temporalUiUrl: settings.TEMPORAL_UI_URL ?? local?.temporalUiUrl,
    release,
  };
  return servers as Servers as Servers<Wanted>;
}

/** Temporal's address if it is set or a managed one is running, else null. Starts nothing. */
export function runningTemporal(settings: Settings): string | null {
  if (settings.TEMPORAL_ADDRESS) return settings.TEMPORAL_ADDRESS;
  const state = servingState(temporalServer(settings).home);
  return state ? temporalAddresses(state.ports).temporalAddress : null;
}

/** The same for all three. The addresses of managed Postgres and NATS hold a password: never print them. */
export function runningServers(settings: Settings): Record<ServerName, string | null> {
  const managed = ({ home }: { home: string }, addressOf: (home: string, ports: number[]) => string): string | null => {
    const state = servingState(home);
    return state ? addressOf(home, state.ports) : null;
  };
  return {
    postgres: settings.DATABASE_URL ?? managed(postgresServer(settings), postgresUrl),
    nats: settings.NATS_URL ?? managed(natsServer(settings), natsUrl),
    temporal: runningTemporal(settings),
  };
}

/** The room that is left for those of the wanted servers that are managed. Endless when none is. */
export function roomForServers(settings: Settings, wanted: readonly ServerName[]): number {
  const managed = wanted.filter((name) => !givenAddresses(settings.variables)[name]);
  const { ACTIVITY_DATA_DIR: data } = settings;
  // A server's folder may be missing yet, or be on a disk of its own.
  return Math.min(...managed.flatMap((name) => [data, join(data, name)].map(freeBytes)));
}

type Addresses = Partial<Pick<Settings, "DATABASE_URL" | "NATS_URL" | "TEMPORAL_ADDRESS">>;

function givenAddresses(settings: Addresses): Record<ServerName, string | undefined> {
  return { postgres: settings.DATABASE_URL, nats: settings.NATS_URL, temporal: settings.TEMPORAL_ADDRESS };
}
