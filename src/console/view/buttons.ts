import { randomUUID } from "node:crypto";
import { digest } from "../../common/json.ts";
import type { Offer } from "../../operations/offers.ts";
import type { Visit } from "../visit.ts";
import { type Content, type Html, html } from "./html.ts";
import { type Fields, withQuery } from "./links.ts";

/**
 * What every form that changes something sends along: proof that it is ours, the page to return to, and a name by
 * which a double click is known.
 */
export function formFields({ formToken, path, fields }: Visit): Html {
  return hidden({ form_token: formToken, back: withQuery(path, fields), press: randomUUID() });
}

function hidden(fields: Fields): Html {
  const given = Object.entries(fields).filter(([, value]) => value);
  return html`${given.map(([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`)}`;
}

interface Options {
  primary?: boolean;
  /** For what cannot be taken back: a dialog says this, and names what it is about, before a second click does it. */
  warning?: Content;
  /** Sent with the form. */
  fields?: Fields;
}

/** There is no button for what would change nothing, and a disabled one, with the reason, for what this person may not do. */
export function button(visit: Visit, offer: Offer, label: string, { primary, warning, fields }: Options = {}): Content {
  const { control, id, status, reason } = offer;
  if (status === "impossible") return null;
  if (status === "forbidden") return html`<button disabled title="${reason}">${label}</button>`;
  const name = `${control}-${digest(id).slice(0, 12)}`;
  // When these change, a page that keeps itself current leaves the button as the person saw it.
  const means = digest(hidden(fields ?? {}).markup);
  const form = (content: Content): Html =>
    html`<form id="${name}" method="post" action="commands/${control}" data-means="${means}">
      ${formFields(visit)}${hidden({ id, ...fields })}${content}
    </form>`;
  if (!warning) return form(html`<button class="${primary && "primary"}">${label}</button>`);

  // The popover fills the window, and its first button lies behind the box, so no click reaches the page beneath.
  const dialog = `${name}-dialog`;
  return html`<button popovertarget="${dialog}">${label}…</button>
    <div popover id="${dialog}" data-means="${means}">
      <button class="backdrop" popovertarget="${dialog}" tabindex="-1" aria-hidden="true"></button>
      <div role="dialog" aria-label="${label}">
        <strong>${label}?</strong><div class="warning">${warning}</div>
        ${form(html`<button type="button" popovertarget="${dialog}" autofocus>Go back</button> <button class="danger">${label}</button>`)}
      </div>
    </div>`;
}
