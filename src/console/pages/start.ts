/** Running a definition by hand. */
import { randomUUID } from "node:crypto";
import { UserError } from "../../common/errors.ts";
import { digest } from "../../common/json.ts";
import type { ActivityDefinition } from "../../language/definition.ts";
import { ParamsError } from "../../language/manual/by-hand.ts";
import { isOfferedByHand, rehearseManualRun, startManualRun, whyNotStart } from "../../operations/manual-runs.ts";
import { definitionNamed } from "../../store/catalogue.ts";
import { carryOut } from "../notices.ts";
import { formFields } from "../view/buttons.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, type Fields, pathOf } from "../view/links.ts";
import { paramFields, paramOf, readParams } from "../view/params.ts";
import * as ui from "../view/parts.ts";
import { rehearsal } from "../view/rehearsal.ts";
import type { View, Visit } from "../visit.ts";

/** For a definition's page. */
export function startCard(visit: Visit, definition: ActivityDefinition): Content {
  return isOfferedByHand(definition) && ui.card("Run it by hand", form(visit, definition, {}, []));
}

export async function startPage(visit: Visit): Promise<View> {
  const definition = definitionNamed(await visit.store.catalogues.latest(), visit.id);
  return view(definition, form(visit, definition, {}, []));
}

/** A run that has started gives its address. A dry run and every refusal give the form again, as it was sent. */
export async function startForm(visit: Visit, refusal?: string): Promise<View | string> {
  const { store, settings, caller, fields } = visit;
  const definition = definitionNamed(await store.catalogues.latest(), visit.id);
  const again = (problems: string[], result?: Content): View =>
    view(definition, form(visit, definition, fields, problems), result);
  if (refusal) return again([refusal]);

  const request = { definition: definition.id, params: readParams(definition.params, fields), caller };
  try {
    if (!fields.start) {
      const dryRun = await rehearseManualRun(store, settings, request);
      const warnings = dryRun.warnings.map((warning) => ui.callout("waiting", ui.message(warning)));
      return again(
        [],
        ui.card("What it would do", ui.padded([warnings, rehearsal(dryRun)]), ui.note("Nothing was written")),
      );
    }
    // One form starts one run, however often it is sent, unless its params are changed in between.
    const idempotencyKey = `console ${digest([fields.press ?? randomUUID(), request.params])}`;
    const { id, created, warnings } = await startManualRun(store, { ...request, idempotencyKey });
    await carryOut(visit, async () => ({
      changed: created ? [id] : [],
      message: created ? "The run is queued." : "This form has started this run already, so no other was started.",
      warning: warnings.join(" ") || undefined,
    }));
    return pathOf("runs", id);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return again(error instanceof ParamsError ? error.problems : [error.message]);
  }
}

function view(definition: ActivityDefinition, theForm: Content, result?: Content): View {
  return {
    title: `Run ${definition.name}`,
    lead: definitionLink(definition.id),
    body: html`<div class="workbench"><div class="card">${theForm}</div>${result && html`<div id="results">${result}</div>`}</div>`,
  };
}

function form(visit: Visit, definition: ActivityDefinition, sent: Fields, problems: string[]): Content {
  const { start, dry_run } = whyNotStart(visit.caller, definition);
  const general = problems.filter((problem) => !paramOf(problem, definition.params));
  const marked = problems.length - general.length;
  const isDry = !sent.start;
  const alert = html`<div id="results" class="callout bad" role="alert">${isDry ? "It was not tried." : "Nothing was started."}
    ${marked > 0 && "Correct what is marked below."}${general.map((problem) => html`<div>${ui.message(problem)}</div>`)}</div>`;
  // Enter presses the first button, which should be the harmless one.
  return html`<form class="padded start" method="post" action="${pathOf("start", definition.id)}#results">
    ${problems.length > 0 && alert}${paramFields(definition.params, sent, problems)}
    <div class="row"><button${dry_run && html` disabled`}>Dry run</button>
      <button class="primary" name="start" value="true"${start && html` disabled`}>Run</button></div>
    ${ui.note(ui.message(dry_run ?? start ?? "A dry run reads the real context, and writes nothing."))}
    ${formFields({ ...visit, fields: {} })}
  </form>`;
}
