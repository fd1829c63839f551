import { type Html, html } from "../view/html.ts";

export function signInForm(next?: string, refusal?: string): Html {
  return html`<form class="sign-in" method="post" action="sign-in">
    ${refusal && html`<div class="callout bad" role="alert">${refusal}</div>`}
    <input type="hidden" name="next" value="${next}">
    <label for="token">API token</label>
    <input id="token" name="token" type="password" required autofocus autocomplete="current-password" aria-describedby="help">
    <button class="primary">Sign in</button>
    <p id="help" class="note">Use a token of your own, or <code>ACTIVITY_API_TOKEN</code>.
      <code>activity-core start</code> prints where that one is kept.</p>
  </form>`;
}
