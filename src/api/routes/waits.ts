import { WAIT_STATUSES } from "../../engine/rule-waits/rows.ts";
import { CONTROL_SCOPES } from "../../operations/offers.ts";
import { cancelWait, listWaits, showWait } from "../../operations/waits.ts";
import { definitionFilter, optionalText, paging, statusFilter } from "../fields.ts";
import { route } from "../route.ts";

export const waitRoutes = [
  route("listWaits", {
    at: "GET /api/waits",
    scope: "read",
    command: "waits",
    summary: "List the waits of rules, newest first. Repeats are left out unless they are asked for",
    input: {
      ...paging,
      definition: definitionFilter,
      status: statusFilter(WAIT_STATUSES),
      run: optionalText("Only those that this run started, with its repeats."),
    },
    answer: ({ store, input }) => listWaits(store, input),
  }),
  route("showWait", {
    at: "GET /api/waits/:id",
    scope: "read",
    command: "waits",
    summary: "Show a wait, and what ended it",
    answer: ({ store, id }) => showWait(store, id),
  }),
  route("cancelWait", {
    at: "POST /api/waits/:id/cancel",
    scope: CONTROL_SCOPES["cancel-wait"],
    command: "cancel",
    summary: "End an open wait, so that its rule does not act",
    answer: ({ store, id, caller }) => cancelWait(store, id, caller.name),
  }),
];
