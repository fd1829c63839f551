/** What rules would do, for a dry run and for a draft. */
import type { Json } from "../../common/json.ts";
import type { Rehearsal, RehearsedWait } from "../../language/testing/rehearse.ts";
import { type Content, html } from "./html.ts";
import * as ui from "./parts.ts";

const SHOWN = 25;

/** Draws the first items, and says how many are left out. */
export function firstOf<Item>(items: readonly Item[], noun: string, draw: (item: Item) => Content): Content {
  const more = items.length - SHOWN;
  return [items.slice(0, SHOWN).map(draw), more > 0 && ui.note(`… and ${ui.counted(more, `more ${noun}`)}.`)];
}

export function rehearsal({ rules, steps, refusals, instructions, waits }: Rehearsal): Content {
  return firstOf(rules, "rule", ({ rule, outcome, reason }) => {
    const own = <Item extends { rule: string }>(items: Item[]): Item[] => items.filter((one) => one.rule === rule);
    return html`<div class="result">
      <div class="row">${ui.code(rule)}${ui.badge(outcome)}</div>
      ${reason && html`<p>${ui.message(reason)}</p>`}
      ${own(instructions).map(
        ({ request }) =>
          html`<details><summary>What the model would be sent. It was not asked.</summary>
            ${ui.facts({ System: ui.verbatim(request.system), Message: ui.verbatim(request.data) })}</details>`,
      )}
      ${firstOf(own(waits), "wait", wait)}${effects({ steps: own(steps), refusals: own(refusals) })}
    </div>`;
  });
}

function isGiven([, value]: [string, Json]): boolean {
  return value !== "" && !(Array.isArray(value) && value.length === 0);
}

function effects({ steps, refusals }: Pick<Rehearsal, "steps" | "refusals">): Content {
  return [
    firstOf(refusals, "refusal", ({ step, reason, unless_private }) =>
      ui.callout(unless_private === null ? "bad" : "waiting", [
        ui.code(step),
        ` would be refused${unless_private === null ? "" : ` unless ${unless_private} is private`}: `,
        ui.message(reason),
      ]),
    ),
    firstOf(
      steps,
      "step",
      ({ action, phase, with: input }) =>
        html`<div class="planned"><div>${ui.code(action)}${phase !== "main" && ` (${ui.words(phase)})`}</div>
          ${ui.data(Object.fromEntries(Object.entries(input).filter(isGiven)))}</div>`,
    ),
  ];
}

function wait({ key, until, still, still_now, error, ...atEnd }: RehearsedWait): Content {
  return [
    ui.facts({
      "Waits until": ui.exactTime(until),
      "Wait's key": key !== null && ui.code(key),
      "Acts if still": still && [ui.code(still), still_now && ui.note(["Now: ", ui.message(still_now)])],
      "Then fails": error && ui.message(error),
    }),
    effects(atEnd),
  ];
}
