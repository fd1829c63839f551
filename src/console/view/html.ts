/** HTML in which every value is text, unless it is itself the result of `html`. */

export class Html {
  constructor(readonly markup: string) {}
}

/** Null, undefined and false are left out, so that `${shown && html`…`}` reads well. */
export type Content = Html | string | number | false | null | undefined | readonly Content[];

/** Values may stand between tags and in quoted attributes. One that is an address from outside needs `outsideLink`. */
export function html(strings: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(String.raw({ raw: strings }, ...values.map(markupOf)));
}

function markupOf(value: Content): string {
  if (value instanceof Html) return value.markup;
  if (Array.isArray(value)) return value.map(markupOf).join("");
  if (value === null || value === undefined || value === false) return "";
  return String(value).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
