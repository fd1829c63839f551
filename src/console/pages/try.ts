import { messageOf, refuse, UserError } from "../../common/errors.ts";
import { OWN_SOURCE } from "../../language/catalogue.ts";
import { sourceNames } from "../../operations/drafts.ts";
import { type Draft, firstDraft, MAX_BACKTEST_EVENTS } from "../../operations/try-draft.ts";
import { type Section, TIME_LIMIT_MS } from "../try/runner.ts";
import { formFields } from "../view/buttons.ts";
import { field, textArea } from "../view/fields.ts";
import { type Content, Html, html } from "../view/html.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";

const MAX_KIB = 256;
const SINCE = "30d";
/** The margin has numbers for so many lines below the text, which may yet be typed, and for so many in all. */
const SPARE_LINES = 300;
const MAX_NUMBERED = 10_000;

/** Starts from a synced definition or an event, and tries that at once. Without either, it offers a new definition. */
export async function tryPage(visit: Visit): Promise<View> {
  const { definition, event } = visit.fields;
  const draft = { ...(await firstDraft(visit.store, { definition, event })), event, since: SINCE };
  return view(visit, draft, definition || event ? await outcomeOf(visit, draft) : undefined);
}

export async function tryForm(visit: Visit, refusal?: string): Promise<View> {
  const {
    text = "",
    file = "draft.md",
    source = OWN_SOURCE,
    event,
    other_event,
    since = SINCE,
    context,
  } = visit.fields;
  const draft = { text, file, source, event: other_event ?? event, since, context };
  return view(visit, draft, refusal ? { sections: [], refusal } : await outcomeOf(visit, draft));
}

/** The sections that were finished, and why there are no more. */
interface Outcome {
  sections: Section[];
  refusal?: string;
}

async function outcomeOf({ tryDraft, hungUp, log }: Visit, draft: Draft): Promise<Outcome> {
  const sections: Section[] = [];
  try {
    for (const [name, text] of Object.entries({ definition: draft.text, context: draft.context ?? "" })) {
      if (Buffer.byteLength(text) > MAX_KIB * 1024)
        refuse(`The ${name} is larger than ${MAX_KIB} KiB, so it was not tried.`);
    }
    for await (const section of tryDraft(draft, hungUp)) sections.push(section);
    return { sections };
  } catch (error) {
    if (error instanceof UserError) return { sections, refusal: error.message };
    log.error(`The console could not try a definition: ${messageOf(error)}`);
    return { sections, refusal: "Something went wrong. The service's log has the cause." };
  }
}

async function view(visit: Visit, draft: Draft, outcome: Outcome | undefined): Promise<View> {
  const results = outcome
    ? [
        outcome.refusal &&
          html`<div class="callout bad" role="alert"><span class="text">${ui.message(outcome.refusal)}</span></div>`,
        outcome.sections.map(({ markup }) => new Html(markup)),
      ]
    : html`<div class="card">${ui.empty(
        "Paste a definition, or edit this one",
        "You get its problems, its tests, what it does for a stored event, and what it would have done beside the live version.",
      )}</div>`;
  const faulty = new Set(outcome?.sections.flatMap(({ lines }) => lines));
  const sources = await sourceNames(visit.store).catch(() => []);
  return {
    title: "Try it",
    lead: "Nothing here is stored, and no issue is written. To keep a definition, commit its file.",
    body: html`<div class="workbench">${form(visit, draft, sources, faulty)}<div id="results">${results}</div></div>`,
  };
}

function form(visit: Visit, draft: Draft, sources: string[], faulty: Set<number>): Content {
  const input = (name: "file" | "event" | "since", label: string, hint: string): Content =>
    field({ name, label, hint }, (own) => html`<input ${own} value="${draft[name]}" spellcheck="false">`);
  const options = [...new Set([...sources, draft.source])].map(
    (name) => html`<option value="${name}"${name === draft.source && html` selected`}>${name}</option>`,
  );
  const contextHint = "No context source is read here. Give their values as JSON, each under its name.";
  return html`<form id="draft" class="card" method="post" action="try#results">
    ${formFields({ ...visit, fields: {} })}
    <header><h2><label for="text">Definition</label></h2><button class="primary">Try it</button></header>
    ${editor(draft.text, faulty)}
    <div class="padded fields">
      ${input("event", "Event", "An event's or a delivery's id. Empty: the latest of its types.")}
      ${input("since", "Backtest since", `Such as 7d or a date. At most the latest ${ui.number(MAX_BACKTEST_EVENTS)} events.`)}
      ${input("file", "File name", "It gives the id, unless the text has one.")}
      ${field({ name: "source", label: "Source", hint: "The policy for this source applies." }, (own) => html`<select ${own}>${options}</select>`)}
      ${field({ name: "context", label: "Context", hint: contextHint, wide: true }, (own) => textArea(own, draft.context, 2))}
      <div class="note wide">A definition may have ${MAX_KIB} KiB here, and a try is stopped after ${TIME_LIMIT_MS / 1000} seconds.</div>
    </div>
  </form>`;
}

/** The text area is as high as its text, and scrolls together with the numbers in its margin. */
function editor(text: string, faulty: Set<number>): Content {
  const lines = Math.min(text.split("\n").length, MAX_NUMBERED);
  const numbers = Array.from({ length: lines + SPARE_LINES }, (_, index) => index + 1).map((line) =>
    faulty.has(line)
      ? html`<mark id="line-${line}">${line}</mark>\n`
      : line <= lines
        ? html`<span id="line-${line}">${line}</span>\n`
        : `${line}\n`,
  );
  return html`<div class="editor"><div><pre aria-hidden="true">${numbers}</pre>
    ${textArea(html`id="text" name="text" wrap="off"`, text, lines + 5)}</div></div>`;
}
