/** Markdown that other teams wrote. It can hold no HTML, load nothing, and link only to the web. */
import MarkdownIt from "markdown-it";
import { Html, html } from "./html.ts";
import { isWebAddress } from "./links.ts";

const markdown = new MarkdownIt({ html: false });

/** The page has its own first and second levels of headings. */
const HEADINGS_ABOVE = 2;

markdown.core.ruler.push("fit_into_page", ({ tokens }) => {
  for (const token of tokens) {
    if (token.type.startsWith("heading_")) token.tag = `h${Math.min(6, Number(token.tag[1]) + HEADINGS_ABOVE)}`;
    // A table's alignment is an inline style, which the page's policy forbids.
    if (token.type === "th_open" || token.type === "td_open") token.attrs = null;
    for (const child of token.children ?? []) {
      // A relative link leads to a file in the author's repository, and would here lead into the console.
      if (child.type === "link_open" && !isWebAddress(String(child.attrGet("href")))) child.attrs = null;
    }
  }
});

markdown.renderer.rules.image = (tokens, index) => html`[image: ${tokens[index]?.content}]`.markup;

export function prose(text: string): Html {
  return html`<div class="prose">${new Html(markdown.render(text))}</div>`;
}
