/** What surrounds every page. */
import { ICON, STYLESHEET, script } from "../assets.ts";
import type { Notice } from "../notices.ts";
import type { View, Visit } from "../visit.ts";
import { formFields } from "./buttons.ts";
import { type Content, type Html, html } from "./html.ts";
import type { Fields } from "./links.ts";
import { message } from "./parts.ts";

/** Each with its path, and the outline of its icon. */
const SECTIONS = {
  Overview: ["./", "M3 13V8m5 5V3m5 10V6"],
  Definitions: ["definitions", "M4 2h5l3.5 3.5V14H4zM6.5 8.5h3.5M6.5 11h3.5"],
  "Try it": ["try", "M6 2h4M6.5 2v4.5L3 13.5h10L9.5 6.5V2M4.8 10h6.4"],
  Events: ["events", "M9 2 3.5 9H8l-1 5 5.5-7H8z"],
  Runs: ["runs", "M4.5 2.5v11l9-5.5z"],
  Waits: ["waits", "M4 2h8M4 14h8M5 2v3l6 6v3M11 2v3l-6 6v3"],
  Tasks: ["tasks", "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 7.5a.5.5 0 1 0 0 1 .5.5 0 0 0 0-1"],
  Approvals: ["approvals", "m2.5 8.5 3.5 3.5 7.5-8"],
  Actions: ["actions", "m3 4 4 4-4 4m6 0h4"],
} as const;

/** By the start of a page's path. Any other page belongs to the section that its path begins with. */
const SECTION_OF: Fields = {
  health: "./",
  explain: "events",
  refused: "events",
  parked: "events",
  start: "definitions",
};

const BRAND = html`<img src="${ICON.path}" alt="" width="24" height="24">activity-core`;

function document(base: string, title: string, body: Content): Html {
  return html`<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <meta name="color-scheme" content="light dark">
    <title>${title} · activity-core</title>
    <base href="${base}">
    <link rel="stylesheet" href="${STYLESHEET.path}">
    <link rel="icon" href="${ICON.path}">
    <script type="module" src="${script().path}"></script>
  </head>
  <body>${body}</body>
</html>`;
}

/** For a caller who is not known: one box, and no navigation. */
export function bareLayout(base: string, title: string, body: Content): Html {
  return document(
    base,
    title,
    html`<main class="bare">
      <div class="brand">${BRAND}</div>
      <div class="card padded"><h1>${title}</h1>${body}</div>
    </main>`,
  );
}

export function layout(
  base: string,
  visit: Visit,
  { title, section, status, lead, buttons, body }: View,
  notices: Notice[] = [],
  isLive = false,
): Html {
  const { path, fields, caller } = visit;
  const first = path.replace(/\/.+/, "");
  const current = section ?? SECTION_OF[first] ?? first;
  const items = Object.entries(SECTIONS).map(
    ([name, [href, icon]]) =>
      html`<a href="${href}" aria-current="${href === current ? "page" : "false"}">
        <svg viewBox="0 0 16 16" aria-hidden="true"><path d="${icon}"/></svg>${name}</a>`,
  );
  return document(
    base,
    title,
    html`<a class="skip button" href="${visit.address}#main">Skip to content</a>
    <div class="shell">
      <header class="side">
        <a class="brand" href="./">${BRAND}</a>
        <nav aria-label="Sections">${items}</nav>
        <form class="account" method="post" action="sign-out">
          ${formFields(visit)}
          <span><strong>${caller.name}</strong>
            <small>${caller.scopes.includes("admin") ? "all scopes" : caller.scopes.join(", ")}</small></span>
          <button>Sign out</button>
        </form>
      </header>
      <div class="content">
        <form class="search" role="search" action="explain">
          <input type="search" name="q" value="${fields.q}" required aria-label="Issue URL, definition, or any id"
            placeholder="Issue URL, definition, or any id" autocomplete="off" spellcheck="false">
          <button>Explain</button>
        </form>
        <main id="main" tabindex="-1">
          ${notices.map(({ tone, text }) => html`<div class="callout notice ${tone}" role="status">${message(text)}</div>`)}
          <div ${isLive && "data-live"}>
            <div class="heading">
              <div><div class="row"><h1>${title}</h1>${status}</div>${lead && html`<p>${lead}</p>`}</div>
              <div class="row">${buttons}</div>
            </div>
            ${body}
          </div>
        </main>
      </div>
    </div>`,
  );
}
