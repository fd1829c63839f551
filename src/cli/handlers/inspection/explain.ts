import { describeAbout } from "../../../operations/deliveries.ts";
import { describeEvent } from "../../../operations/event-subject.ts";
import type { ExplainedCause } from "../../../operations/explain/event.ts";
import { type Explanation, explain } from "../../../operations/explain/explain.ts";
import { OUTCOMES, type Outcome } from "../../../operations/explain/outcome.ts";
import type { Verdict } from "../../../operations/explain/verdict.ts";
import { count, type JsonOption, print, when } from "../../output.ts";
import { readStore } from "../../store.ts";
import { describeWait, waitHeading } from "../../waits.ts";
import { describeDefinition } from "./explain-definition.ts";

/** How many definitions of one outcome, and how many issues of one run, are shown without `--all`. */
const SHOWN = 10;

/** These need no reason each, so one line names them all. */
const NAMED_ONLY: Partial<Record<Outcome, string>> = {
  no_trigger: "No trigger for this event type",
  not_synced_yet: "Did not exist yet (`replay` runs the event against today's definitions)",
};

type Options = JsonOption & { definition?: string; all?: boolean };

export async function explainCommand(id: string, options: Options): Promise<void> {
  const explanation = await readStore((store) => explain(store, id, options));
  print(options, explanation, () => describe(explanation, options.all || options.definition ? Infinity : SHOWN));
}

function describe(explanation: Explanation, limit: number): string {
  const { definition, wait, causes, truncated, refusals, parked, held, notes } = explanation;
  return [
    ...(definition ? [describeDefinition(definition)] : []),
    ...(wait ? [describeWait(wait)] : []),
    ...refusals.map((one) =>
      `Answered ${one.status} at ${when(one.received_at)} (${one.source}): ${one.reason} ${describeAbout(one) ?? ""}`.trimEnd(),
    ),
    ...parked.map(
      (one) => `Parked at ${when(one.parked_at)}: ${one.reason}\nTo route it again: parked --retry ${one.id}`,
    ),
    ...held.map((one) => `${one.type} of ${one.place} has been held since ${when(one.held_at)}. ${one.reason}`),
    ...causes.map((cause) => describeCause(cause, limit)),
    ...(truncated ? ["There are more than these. `events --repo R --number N` lists all events of an issue."] : []),
    ...notes,
  ].join("\n\n");
}

function describeCause({ event, repeats, echo_of, notes, definitions }: ExplainedCause, limit: number): string {
  const heading = event
    ? [
        `${describeEvent({ ...event, subject: null })} at ${when(event.timestamp)}${event.subject ? `: ${event.subject}` : ""}`,
        `Event ${event.id}, received at ${when(event.received_at)} under revision ${event.revision}`,
      ]
    : [definitions[0]?.run?.summary];
  heading.push(...notes);
  if (repeats.length > 0) heading.push(`It arrived again, which started nothing, as ${repeats.join(", ")}`);
  if (echo_of) heading.push(`It is the echo of our own write: explain ${echo_of}`);

  const groups = OUTCOMES.flatMap((outcome) => {
    const verdicts = definitions.filter((verdict) => verdict.outcome === outcome);
    return verdicts.length > 0 ? describeGroup(outcome, verdicts, limit) : [];
  });
  return [heading.join("\n"), ...(groups.length > 0 ? groups : ["There were no definitions."])].join("\n\n");
}

function describeGroup(outcome: Outcome, verdicts: Verdict[], limit: number): string {
  const shown = verdicts.slice(0, limit);
  const rest = verdicts.length - shown.length;
  if (outcome === "inactive" && limit !== Infinity) {
    return `${count(verdicts.length, "deleted definition")} had a trigger for it. --all names them.`;
  }
  const label = limit === Infinity ? undefined : NAMED_ONLY[outcome];
  if (label) return `${label}: ${shown.map((one) => one.definition).join(", ")}${rest ? ` and ${rest} more` : ""}`;
  const more = rest ? [`… and ${rest} more (${wordsOf(outcome)}). Add --all, or --definition ID.`] : [];
  return [...shown.flatMap((verdict) => describeVerdict(verdict, limit)), ...more].join("\n");
}

function describeVerdict({ definition, outcome, reason, rules, issues, waits, run }: Verdict, limit: number): string[] {
  const saidAlready = rules.length === 1 && outcome === "not_matched";
  const details = [
    ...(saidAlready ? [] : rules).map(
      (one) => `${one.rule}: ${wordsOf(one.outcome)}${one.reason ? `: ${one.reason}` : ""}`,
    ),
    ...issues.filter((url) => issues.length > 1 || !reason.includes(url)).slice(0, limit),
    ...(issues.length > limit ? [`… and ${count(issues.length - limit, "more issue")}`] : []),
    ...waits
      .slice(0, limit)
      .map((wait) => `${waitHeading(wait)}${wait.reason && !reason.includes(wait.reason) ? `. ${wait.reason}` : ""}`),
    ...new Set(run?.steps.flatMap((step) => step.losses).slice(0, limit)),
    ...(run ? [`run ${run.id}${run.commit ? `, from commit ${run.commit.slice(0, 12)}` : ""}`] : []),
  ];
  return [`${definition}: ${wordsOf(outcome)}: ${reason}`, ...details.map((line) => `  ${line}`)];
}

function wordsOf(outcome: string): string {
  return outcome === "rule_eval_error" ? "could not be evaluated" : outcome.replaceAll("_", " ");
}
