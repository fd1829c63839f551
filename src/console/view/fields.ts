/** The fields of a form. */
import { type Content, type Html, html } from "./html.ts";
import { message } from "./parts.ts";

interface Field {
  name: string;
  label: Content;
  hint?: Content;
  errors?: string[];
  required?: boolean;
  /** It takes the form's whole width. */
  wide?: boolean;
}

/** `control` is given the attributes that tie it to its label, its hint and its errors. */
export function field(
  { name, label, hint, errors = [], required, wide }: Field,
  control: (attributes: Html) => Content,
): Html {
  const id = `field-${name}`;
  const attributes = html`id="${id}" name="${name}" aria-labelledby="${id}-label" aria-describedby="${id}-about"
    ${required && html`aria-required="true"`} ${errors.length > 0 && html`aria-invalid="true"`}`;
  return html`<div class="field ${wide && "wide"}">
    <div><label id="${id}-label" for="${id}">${label}</label>${required && html` <span class="note">required</span>`}</div>
    ${control(attributes)}
    <div id="${id}-about">${errors.map((error) => html`<div class="note bad">${message(error)}</div>`)}${hint && html`<div class="note">${hint}</div>`}</div>
  </div>`;
}

/** HTML drops the line break that follows `<textarea>`. */
export function textArea(attributes: Html, text: string | undefined, rows: number): Html {
  return html`<textarea ${attributes} rows="${rows}" spellcheck="false" autocapitalize="off">\n${text}</textarea>`;
}
