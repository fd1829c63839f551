import * as z from "zod";
import { listActions } from "../../operations/actions.ts";
import { listDefinitions, setPaused } from "../../operations/definitions.ts";
import { listRepositories } from "../../operations/repositories/list.ts";
import { syncFiles } from "../../operations/sync.ts";
import { dryRun, optionalText, paging } from "../fields.ts";
import { route } from "../route.ts";

export const definitionRoutes = [
  route("listDefinitions", {
    at: "GET /api/definitions",
    scope: "read",
    command: "definitions",
    summary: "List the synced definitions",
    input: {
      ...paging,
      status: optionalText("Only those with this status."),
      owner: optionalText("Only this owner's."),
    },
    answer: ({ store, input }) => listDefinitions(store, input),
  }),
  route("listRepositories", {
    at: "GET /api/repositories",
    scope: "read",
    command: "repositories",
    summary: "List the git repositories that definitions come from",
    input: paging,
    answer: ({ store, input }) => listRepositories(store, input),
  }),
  route("listActions", {
    at: "GET /api/actions",
    scope: "read",
    command: "actions",
    summary: "List the built-in and the synced actions, with the workers that serve them",
    input: { ...paging, status: optionalText("Only those with this status.") },
    answer: ({ store, input }) => listActions(store, input),
  }),
  ...(["pause", "resume"] as const).map((verb) =>
    route(`${verb}Definition`, {
      at: `POST /api/definitions/:id/${verb}`,
      scope: "admin",
      command: verb,
      summary: verb === "pause" ? "Pause a definition" : "Lift a definition's pause",
      answer: ({ store, id, caller }) => setPaused(store, id, verb === "pause" ? caller.name : null),
    }),
  ),
  route("syncDefinitions", {
    at: "POST /api/definitions/sync",
    scope: "admin",
    command: "sync",
    summary: "Sync the definitions, and all that they use, from this process's files",
    input: { dry_run: dryRun, prune: z.boolean().optional().describe("Allow a folder to lose all its definitions.") },
    answer: ({ store, settings, input }) =>
      syncFiles(store, settings, { what: "everything", dryRun: input.dry_run, prune: input.prune }),
  }),
  route("syncEventTypes", {
    at: "POST /api/event-types/sync",
    scope: "admin",
    command: "sync-event-types",
    summary: "Sync the event types from this process's files",
    input: { dry_run: dryRun },
    answer: ({ store, settings, input }) => syncFiles(store, settings, { what: "event types", dryRun: input.dry_run }),
  }),
];
