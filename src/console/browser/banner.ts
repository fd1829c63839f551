/** What the script has to say about the page. It floats above the page, so that nothing moves when it appears. */

function create<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
): HTMLElementTagNameMap[Tag] {
  return Object.assign(document.createElement(tag), properties);
}

const banner = document.body.appendChild(create("aside", { className: "banner", ariaLive: "polite" }));
const line = banner.appendChild(create("div", { className: "callout waiting" }));
let said = "";

/** An empty text takes the last one away. `link` is the label of a link that loads the page anew. */
export function tell(text: string, link?: string): void {
  if (text === said) return;
  said = text;
  const href = location.pathname + location.search;
  line.replaceChildren(text, ...(link ? [" ", create("a", { href, textContent: link })] : []));
}

/** Shows what was typed into fields that the page no longer has, so that it can be copied. */
export function keepTyped(texts: string[]): void {
  for (const textContent of texts) {
    const box = banner.appendChild(create("div", { className: "callout plain padded" }));
    box.append(
      "The field that you were typing in is no longer on this page. You had typed:",
      create("pre", { textContent }),
      create("button", { textContent: "Dismiss", onclick: () => box.remove() }),
    );
  }
}
