import { randomUUID } from "node:crypto";
import { COMMANDS, type CommandName } from "../commands.ts";
import type { Visit } from "../visit.ts";
import { type Content, type Html, html } from "./html.ts";
import { withQuery } from "./links.ts";

/** What every form that changes something sends along: proof that it is ours, and the page to return to. */
export function formFields({ formToken, path, fields }: Visit): Html {
  return html`<input type="hidden" name="form_token" value="${formToken}">
    <input type="hidden" name="back" value="${withQuery(path, { ...fields, done: undefined })}">`;
}

export function may({ caller }: Visit, name: CommandName): boolean {
  return caller.scopes.includes(COMMANDS[name].scope);
}

interface Style {
  primary?: boolean;
  /** For what cannot be taken back: said before a second click does it. */
  warning?: string;
}

/** Carries out a command on what `id` names. It is disabled for a token that lacks the command's scope. */
export function button(visit: Visit, name: CommandName, id: string, label: string, style: Style = {}): Content {
  if (!may(visit, name)) {
    return html`<button disabled title="This needs a token with the scope ${COMMANDS[name].scope}.">${label}</button>`;
  }
  const form = (content: Content): Html =>
    html`<form method="post" action="commands/${name}">
      ${formFields(visit)}<input type="hidden" name="id" value="${id}">${content}
    </form>`;
  if (!style.warning) return form(html`<button class="${style.primary && "primary"}">${label}</button>`);

  const popover = randomUUID();
  return html`<button popovertarget="${popover}">${label}…</button>
    <div popover id="${popover}" role="dialog" aria-label="${label}">
      <strong>${label}?</strong><p>${style.warning}</p>
      ${form(html`<button type="button" popovertarget="${popover}" autofocus>Go back</button> <button class="danger">${label}</button>`)}
    </div>`;
}
