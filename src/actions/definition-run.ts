import { inMs } from "../common/backoff.ts";
import { MINUTE } from "../common/duration.ts";
import type { JsonObject } from "../common/json.ts";
import { StepFailure, StepWait } from "../engine/step-errors.ts";
import { defineAction } from "./action.ts";
import { text } from "./shared/inputs.ts";

/** The child's end wakes the step. This is for when that is lost with its workflow. */
const RECHECK_MS = 10 * MINUTE;

export const definitionRun = defineAction({
  name: "definition.run",
  description: "Runs another definition.",
  input: { id: text("The definition's id."), params: { type: "object", description: "Its params." } },
  required: ["id"],
  output: { run_id: { type: "string" }, status: { type: "string" } },
  repositories: [],
  counts: "alone",
  startsDefinition: "id",
  async perform({ services, input, childRun }) {
    const child = await childRun(String(input.id), (input.params ?? {}) as JsonObject);
    if (!child.finished_at) throw new StepWait({ kind: "run", key: child.id }, inMs(RECHECK_MS));
    const output = { run_id: child.id, status: child.status };
    if (child.status === "completed") return { outcome: "completed", output };

    // Later steps can read the error, and it may quote context, which only the child is held to keep private.
    const definition = (await services.catalogues.at(child.revision)).definitions.get(child.definition_id);
    const quotable = definition && [definition, ...definition.rules].every((part) => part.context_sources.length === 0);
    const why = child.error && quotable ? `: ${child.error}` : `. \`activity-core runs ${child.id}\` shows why.`;
    const ending = child.status === "failed" ? "failed" : `was ${child.status.replace("_", " ")}`;
    throw new StepFailure(`${child.definition_id} ${ending}${why}`, { output });
  },
});
