import type { View, Visit } from "../visit.ts";
import { actionsPage } from "./actions.ts";
import { approvalPage } from "./approval.ts";
import { approvalsPage } from "./approvals.ts";
import { definitionPage, definitionsPage } from "./definitions.ts";
import { eventsPage, parkedPage, refusedPage } from "./events.ts";
import { explainPage } from "./explain.ts";
import { healthPage } from "./health.ts";
import { overviewPage } from "./overview.ts";
import { runPage } from "./run.ts";
import { runsPage } from "./runs.ts";
import { startForm, startPage } from "./start.ts";
import { tasksPage } from "./tasks.ts";
import { tryForm, tryPage } from "./try.ts";
import { waitsPage } from "./waits.ts";

/** Each needs the scope `read`. `*` is an id, which may hold slashes. */
export const PAGES: Record<string, (visit: Visit) => Promise<View>> = {
  "/": overviewPage,
  "/health": healthPage,
  "/definitions": definitionsPage,
  "/definitions/*": definitionPage,
  "/start/*": startPage,
  "/try": tryPage,
  "/events": eventsPage,
  "/explain": explainPage,
  "/refused": refusedPage,
  "/parked": parkedPage,
  "/runs": runsPage,
  "/runs/*": runPage,
  "/waits": waitsPage,
  "/tasks": tasksPage,
  "/approvals": approvalsPage,
  "/approvals/*": approvalPage,
  "/actions": actionsPage,
};

/**
 * The pages that answer their own form, with what was typed, or else give the address to go on to. With a `refusal`
 * they do nothing but show it.
 */
export const FORMS: Record<string, (visit: Visit, refusal?: string) => Promise<View | string>> = {
  "/start/*": startForm,
  "/try": tryForm,
};
