import { UserError } from "../../language/errors.ts";
import { type Html, html } from "../view/html.ts";
import { message } from "../view/parts.ts";

const KINDS: Record<UserError["kind"], [status: number, title: string]> = {
  invalid: [400, "That was not understood"],
  forbidden: [403, "Not allowed"],
  not_found: [404, "Not found"],
  conflict: [409, "That cannot be done now"],
  failed: [422, "That did not work"],
};

/** An unexpected error's own words go to the log alone: they may hold an address or a query. */
function describe(error: Error & { statusCode?: number }): [status: number, title: string, text: string] {
  if (error instanceof UserError) return [...KINDS[error.kind], error.message];
  if (error.statusCode && error.statusCode < 500) return [error.statusCode, KINDS.invalid[1], error.message];
  return [500, "Something went wrong", "The service's log has the cause. `activity-core doctor` checks its servers."];
}

export function failure(error: Error, back = "./"): { status: number; title: string; body: Html } {
  const [status, title, text] = describe(error);
  return { status, title, body: html`<p>${message(text)}</p><p><a class="button" href="${back}">Go back</a></p>` };
}
