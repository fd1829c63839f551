/** The jobs that a process can do. Any number of processes can do each. */
export const ROLES = ["ingest", "router", "worker", "api"] as const;
export type Role = (typeof ROLES)[number];
