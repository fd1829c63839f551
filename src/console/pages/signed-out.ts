import { type Html, html } from "../view/html.ts";
import type { Fields } from "../view/links.ts";

/** For a form that was sent after its sign-in had ended. It holds all that was typed, to be sent again. */
export function signedOutForm(address: string, fields: Fields): Html {
  return html`<form method="post" action="${address}">
    <p>Nothing was done, and what you typed is kept on this page.
      <a href="sign-in" target="_blank">Sign in in another tab</a>, and then go on here.</p>
    ${Object.entries(fields).map(([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`)}
    <button class="primary">Go on</button>
  </form>`;
}
