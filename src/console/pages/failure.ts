import { STATUSES } from "../../api/failures.ts";
import { UserError } from "../../common/errors.ts";
import { type Html, html } from "../view/html.ts";
import * as ui from "../view/parts.ts";

const TITLES: Record<UserError["kind"], string> = {
  invalid: "That was not understood",
  forbidden: "Not allowed",
  not_found: "Not found",
  conflict: "That cannot be done now",
  failed: "That did not work",
};

/** An unexpected error's own words go to the log alone: they may hold an address or a query. */
function describe(error: Error & { statusCode?: number }): [status: number, title: string, text: string] {
  if (error instanceof UserError) return [STATUSES[error.kind], TITLES[error.kind], error.message];
  if (error.statusCode && error.statusCode < 500) return [error.statusCode, TITLES.invalid, error.message];
  return [500, "Something went wrong", "The service's log has the cause. `activity-core doctor` checks its servers."];
}

export function failure(error: Error, back = "./"): { status: number; title: string; body: Html } {
  const [status, title, text] = describe(error);
  return { status, title, body: html`<p>${ui.message(text)}</p><p><a class="button" href="${back}">Go back</a></p>` };
}
