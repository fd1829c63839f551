import type { DefinitionExplanation, Stage } from "../../../operations/explain/definition.ts";
import { count, when } from "../../output.ts";

export function describeDefinition(explained: DefinitionExplanation): string {
  const { definition, status, runs_on, covers, trigger, rules, totals, recent, last_acted } = explained;
  const heading = [
    `${definition} is ${status}, and runs on ${runs_on.join(", ")}.`,
    last_acted ? `It last acted at ${when(last_acted.at)}: ${last_acted.reason}` : "It has never acted.",
    covers,
  ].join("\n");
  if (recent.length === 0) return heading;
  return [
    heading,
    describeStages("Trigger", trigger),
    ...rules.map(({ rule, current, stages }) =>
      describeStages(`Rule ${rule}${current ? "" : ", before its conditions changed"}`, stages),
    ),
    `In all: ${count(totals.runs, "run")}, ${count(totals.waits, "wait")}, ${count(totals.issues, "task")} created.`,
    [
      "Lately:",
      ...recent.flatMap(({ at, cause, outcome, reason }) => [
        `  ${when(at)}  ${cause}`,
        `    ${outcome.replaceAll("_", " ")}: ${reason}`,
      ]),
    ].join("\n"),
  ].join("\n\n");
}

/** Each line has how many got past the stage. */
function describeStages(title: string, stages: Stage[]): string {
  const lines = stages.map(({ label, is_clause, passed, stopped }) => {
    const loss = is_clause ? `false ${count(stopped, "time")}` : `${stopped} stopped here`;
    return `${String(passed).padStart(5)}  ${label}${stopped > 0 ? `  (${loss})` : ""}`;
  });
  return [`${title}:`, ...lines].join("\n");
}
