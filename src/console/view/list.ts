/** A page of a list, with its filters and the way to the next page. */
import type { Page, PageQuery } from "../../operations/paging.ts";
import type { Visit } from "../visit.ts";
import { type Content, type Html, html } from "./html.ts";
import { link, withQuery } from "./links.ts";
import { type Columns, empty, table, words } from "./parts.ts";

const PAGE_SIZE = 50;

export function pageQuery({ fields }: Visit): PageQuery {
  return { limit: PAGE_SIZE, cursor: fields.cursor };
}

interface List<Item> {
  page: Page<Item>;
  /** For each field that the list is filtered by, its choices. */
  filters?: Record<string, Iterable<string>>;
  /** For each field that is typed in, an example. These come first. */
  inputs?: Record<string, string>;
  columns: Columns<Item>;
  /** Shown when there is nothing, filters aside. */
  whenEmpty: Content;
}

export function list<Item>(
  { path, fields }: Visit,
  { page, filters = {}, inputs = {}, columns, whenEmpty }: List<Item>,
): Html {
  const names = Object.keys({ ...inputs, ...filters });
  const filtered = names.some((name) => fields[name]);
  if (page.items.length === 0 && !filtered && !fields.cursor) return html`<div class="card">${whenEmpty}</div>`;

  const chosen = Object.fromEntries(names.map((name) => [name, fields[name]]));
  const form = html`<form class="filters" action="${path}" aria-label="Filters">
    ${Object.entries(inputs).map(([name, example]) => input(name, example, chosen[name]))}
    ${Object.entries(filters).map(([name, choices]) => select(name, choices, chosen[name]))}
    <button>Filter</button>${filtered && link(path, "Clear")}
  </form>`;
  const pages = html`<nav class="pages" aria-label="Pages">
    ${fields.cursor && html`<a class="button" href="${withQuery(path, chosen)}">First page</a>`}
    ${page.next && html`<a class="button" rel="next" href="${withQuery(path, { ...chosen, cursor: page.next })}">Next page</a>`}
  </nav>`;
  const nothing = empty("Nothing matches", html`Choose other filters, or ${link(path, "show all")}.`);
  return html`${names.length > 0 && form}
    <div class="card">${page.items.length > 0 ? table(page.items, columns) : nothing}</div>
    ${(fields.cursor || page.next) && pages}`;
}

function input(name: string, example: string, typed: string | undefined): Html {
  return html`<div><label for="filter-${name}">${words(name)}</label>
    <input id="filter-${name}" name="${name}" value="${typed}" placeholder="${example}" size="${Math.max(example.length, 6)}"
      autocapitalize="none" spellcheck="false"></div>`;
}

function select(name: string, choices: Iterable<string>, chosen: string | undefined): Html {
  const options = [...new Set(chosen ? [...choices, chosen] : choices)].map(
    (value) =>
      html`<option value="${value}"${value === chosen && " selected"}>${name === "status" ? words(value) : value}</option>`,
  );
  return html`<div><label for="filter-${name}">${words(name)}</label>
    <select id="filter-${name}" name="${name}"><option value="">All</option>${options}</select></div>`;
}
