/** Brings the page in line with a newer copy of it, and leaves alone whatever the person is in the middle of. */
import { Idiomorph } from "idiomorph";

export interface Patched {
  /** A control was left as it was, because the newer one would act on something else. */
  outdated: boolean;
  /** What had been typed into fields that are gone. */
  homeless: string[];
}

const SETTLE_MS = 700;
const MOVED_PX = 12;

type Field = HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement;
const FIELDS = "input:not([type=hidden]), textarea, select";

const edited = new WeakSet<EventTarget>();
document.addEventListener("input", ({ target }) => target && edited.add(target));

/** Null when the newer page has no place for the dialog that is open, and so has to wait until that is closed. */
export function patch(page: Element, newer: Document): Patched | null {
  const fresh = newer.querySelector("[data-live]");
  const dialog = page.querySelector<HTMLElement>(":popover-open");
  if (!fresh || (dialog && !newer.getElementById(dialog.id))) return null;
  nameParts(page);
  nameParts(fresh);

  const focused = document.activeElement;
  const selection = getSelection();
  const selected = selection && !selection.isCollapsed ? selection.getRangeAt(0) : null;
  const typed = [...page.querySelectorAll<Field>(FIELDS)].filter(holdsTyping);
  const places = placesOfButtons(page);
  let outdated = false;

  function beforeNodeMorphed(node: Node, next: Node): boolean {
    if (!(node instanceof HTMLElement && next instanceof HTMLElement)) return !selected?.intersectsNode(node);
    if (node.matches(FIELDS)) return node !== focused && !edited.has(node) && !holdsTyping(node as Field);
    // The server puts a digest of what a control acts on into `data-means`, unless it cannot tell just now.
    const differs = "means" in node.dataset && node.dataset.means !== next.dataset.means;
    outdated ||= differs && "means" in next.dataset;
    return !differs && node !== dialog;
  }
  const beforeAttributeUpdated = (name: string): boolean => name !== "open";
  void Idiomorph.morph(page, fresh, { callbacks: { beforeNodeMorphed, beforeAttributeUpdated } });
  document.title = newer.title;

  // A browser that cannot move an element without removing it has closed the one and left the other.
  if (dialog?.isConnected) dialog.togglePopover(true);
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  settleButtons(page, places);
  return { outdated, homeless: typed.filter((field) => !field.isConnected).map((field) => field.value) };
}

function holdsTyping(field: Field): boolean {
  return field.matches("textarea, input:read-write") && field.value !== "";
}

/**
 * Gives rows, cards and the like an id made of what they are about. Without one they would be matched by position, and
 * a selection or an open `details` would pass to a neighbour when a row is added.
 */
function nameParts(root: Element): void {
  const counts = new Map<string, number>();
  for (const part of root.querySelectorAll("section, tr, li, details, form, input, textarea, select")) {
    if (part.hasAttribute("id") || part.matches("[type=hidden]")) continue;
    const name = `${part.parentElement?.closest("[id]")?.getAttribute("id")}/${part.localName}:${subjectOf(part)}`;
    counts.set(name, (counts.get(name) ?? 0) + 1);
    part.setAttribute("id", `${name}:${counts.get(name)}`);
  }
}

function subjectOf(part: Element): string {
  if (part.matches("tr, li")) {
    const link = part.querySelector("a");
    return link ? `${link.getAttribute("href")} ${link.text}` : (part.firstElementChild?.textContent ?? "");
  }
  // A count in a heading changes, and the card is still the same.
  const heading = part.querySelector(":scope > header > h2, :scope > summary")?.textContent?.replace(/\d+/g, "");
  return heading ?? part.getAttribute("name") ?? part.getAttribute("action") ?? "";
}

function placesOfButtons(page: Element): Map<Element, DOMRect> {
  const buttons = [...page.querySelectorAll("form[method=post] button")];
  return new Map(buttons.map((button) => [button, button.getBoundingClientRect()]));
}

/** A button that has just appeared or moved takes no click for a moment: that click was aimed at what was there before. */
function settleButtons(page: Element, before: Map<Element, DOMRect>): void {
  for (const [button, { x, y }] of placesOfButtons(page)) {
    const was = before.get(button);
    if (was && Math.hypot(x - was.x, y - was.y) < MOVED_PX) continue;
    button.animate({ pointerEvents: ["none", "none"], opacity: [0.4, 1] }, SETTLE_MS);
  }
}
