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
  route("pauseDefinition", {
    at: "POST /api/definitions/:id/pause",
    scope: "admin",
    command: "pause",
    summary: "Pause a definition",
    answer: async ({ store, id, caller }) => ({ id, status: await setPaused(store, id, caller.name) }),
  }),
  route("resumeDefinition", {
    at: "POST /api/definitions/:id/resume",
    scope: "admin",
    command: "resume",
    summary: "Lift a definition's pause",
    answer: async ({ store, id }) => ({ id, status: await setPaused(store, id, null) }),
  }),
  route("syncDefinitions", {
    at: "POST /api/definitions/sync",
    scope: "admin",
    command: "sync-activity-definitions",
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
