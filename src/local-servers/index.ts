import { join } from "node:path";
import { messageOf, UserError } from "../common/errors.ts";
import type { Role } from "../config/roles.ts";
import type { Settings } from "../config/settings.ts";
import { freeBytes } from "./disk.ts";
import type { Report } from "./install/program.ts";
import type { Addresses, ManagedServer } from "./lifecycle/server.ts";
import { type Lease, servingState, share } from "./lifecycle/share.ts";
import { natsServer } from "./nats.ts";
import { postgresServer } from "./postgres.ts";
import { temporalServer } from "./temporal.ts";

export type ServerName = keyof Addresses;

export type Servers<Wanted extends ServerName = ServerName> = {
  /** Stops each managed server that no other process uses. Safe to call twice. */
  release(): Promise<void>;
} & ("postgres" extends Wanted ? Addresses["postgres"] : unknown) &
  ("nats" extends Wanted ? Addresses["nats"] : unknown) &
  ("temporal" extends Wanted ? Addresses["temporal"] : unknown);

/** For each server: the setting that gives its address, and the managed server that stands in when it is not set. */
const KINDS = {
  postgres: { setting: "DATABASE_URL", managed: postgresServer },
  nats: { setting: "NATS_URL", managed: natsServer },
  temporal: { setting: "TEMPORAL_ADDRESS", managed: temporalServer },
} as const;

export function serversFor(roles: Role[]): ServerName[] {
  return [
    "postgres",
    ...(roles.some((role) => role !== "worker") ? (["nats"] as const) : []),
    ...(roles.includes("worker") ? (["temporal"] as const) : []),
  ];
}

/**
 * For each wanted server: the address in the settings, else that of a managed server, started or joined. They start in
 * parallel. If one fails, none is kept.
 */
export async function acquireServers<Wanted extends ServerName>(
  settings: Settings,
  wanted: readonly Wanted[],
  report: Report,
): Promise<Servers<Wanted>> {
  const leases: Lease[] = [];
  const servers = {
    databaseUrl: settings.DATABASE_URL,
    natsUrl: settings.NATS_URL,
    temporalAddress: settings.TEMPORAL_ADDRESS,
    temporalUiUrl: settings.TEMPORAL_UI_URL,
    release: async () => void (await Promise.all(leases.map((lease) => lease.release()))),
  };
  const managed = wanted.filter((name) => !settings[KINDS[name].setting]).map((name) => KINDS[name].managed(settings));
  const starts = managed.map(async (server) => {
    const lease = await share(server, report);
    leases.push(lease);
    Object.assign(servers, server.addressesAt(lease.ports));
  });
  const errors = (await Promise.allSettled(starts)).flatMap((start) => ("reason" in start ? [start.reason] : []));
  if (errors.length === 0) return servers as Servers as Servers<Wanted>;
  await servers.release();
  throw new UserError(errors.map(messageOf).join("\n\n"), "failed", { cause: errors[0] });
}

/** The addresses of a managed server that is running, else none. */
function running(server: ManagedServer): Partial<Servers> {
  const state = servingState(server.home);
  return state ? server.addressesAt(state.ports) : {};
}

/** Temporal's address if it is set or a managed one is running, else null. Starts nothing. */
export function runningTemporal(settings: Settings): string | null {
  return settings.TEMPORAL_ADDRESS ?? running(temporalServer(settings)).temporalAddress ?? null;
}

/** The same for all three. */
export function runningServers(settings: Settings): Record<ServerName, string | null> {
  return {
    postgres: settings.DATABASE_URL ?? running(postgresServer(settings)).databaseUrl ?? null,
    nats: settings.NATS_URL ?? running(natsServer(settings)).natsUrl ?? null,
    temporal: runningTemporal(settings),
  };
}

/** The room that is left for those of the wanted servers that are managed. Endless when none is. */
export function roomForServers(settings: Settings, wanted: readonly ServerName[]): number {
  const managed = wanted.filter((name) => !settings.variables[KINDS[name].setting]);
  const { ACTIVITY_DATA_DIR: data } = settings;
  // A server's folder may be missing yet, or be on a disk of its own.
  return Math.min(...managed.flatMap((name) => [data, join(data, name)].map(freeBytes)));
}
