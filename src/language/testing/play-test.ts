/** Plays a `test` fence from its start until all waits have ended. */

import { formatDuration } from "../../common/duration.ts";
import type { Json, JsonObject } from "../../common/json.ts";
import { formatInstant } from "../calendar/instant.ts";
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition } from "../definition.ts";
import type { DefinitionTest, StandIns } from "../definitions/test-fence.ts";
import { own } from "../expressions/types.ts";
import type { Ask } from "../instructions/reply.ts";
import type { Cause, PlanInputs } from "../plan.ts";
import { eventsOf } from "../planning/evaluation.ts";
import { causesOf, describeCause } from "../planning/scope-types.ts";
import { deadlineOf } from "../waits/deadline.ts";
import { differences } from "./compare.ts";
import { combine, offlineInputs, type Rehearsal, rehearseRun } from "./rehearse.ts";
import type { ModelInputs } from "./rehearse-instruction.ts";
import { firstCauses, laterCause } from "./test-causes.ts";
import { Timeline } from "./timeline.ts";
import { createWaitPlayer, type PlayedWait } from "./wait-player.ts";

export interface PlayedTest extends Omit<Rehearsal, "waits"> {
  /** In the order in which they began. */
  waits: { rule: string; key: string | null; until: string; status: PlayedWait["status"] }[];
  /** Each `cancel_on` that could not be evaluated. */
  errors: string[];
  /** What became of each wait, and which events found none to cancel, in sentences. */
  notes: string[];
}

export async function playTest(
  test: DefinitionTest,
  definition: ActivityDefinition,
  path: string,
  vocabulary: Vocabulary,
): Promise<PlayedTest> {
  const first = await firstCauses(test, definition, path, vocabulary);
  const start = Math.max(...first.map(({ now }) => Date.parse(now)));
  const later = test.later
    .map((entry, index) => ({
      ...entry,
      name: `later-${index + 1}`,
      at: deadlineOf("for", entry.after, start, definition),
    }))
    .sort((a, b) => a.at - b.at);
  const laterCauses = later.flatMap((entry) =>
    entry.given ? laterCause(entry.given, entry, first, definition, vocabulary) : [],
  );

  const timeline = new Timeline();
  const parts: Rehearsal[] = [];
  const waits: PlayedWait[] = [];
  const errors: string[] = [];
  const passedOver: string[] = [];
  const cancelling: { rule: string; key: string; cause: Cause }[] = [];

  async function run(cause: Cause): ReturnType<typeof rehearseRun> {
    const standIns = [test, ...later.filter(({ at }) => at <= Date.parse(cause.now))];
    return rehearseRun(definition, cause, vocabulary, inputsOf(test, standIns));
  }

  const player = createWaitPlayer(definition, vocabulary, timeline, {
    async onEnd(_wait, after) {
      if (!after) return;
      const { rehearsal } = await run(after);
      // That the rule has matched is known from the start of its wait.
      parts.push({ ...rehearsal, rules: rehearsal.rules.filter(({ outcome }) => outcome !== "matched") });
    },
  });

  for (const [order, cause] of [...first, ...laterCauses].entries()) {
    const isLater = order >= first.length;
    if (isLater) await timeline.advance(Date.parse(cause.now));
    for (const event of isLater ? eventsOf(cause) : []) {
      for (const { rule, ...found } of await player.cancelBy(event, order)) {
        if ("key" in found) cancelling.push({ rule: rule.id, key: found.key, cause });
        else if ("error" in found) errors.push(`rule ${rule.id} failed on ${describe(cause, start)}: ${found.error}`);
        else passedOver.push(`${describe(cause, start)} cancels no wait of ${rule.id}: ${found.whyNot()}`);
      }
    }
    if (isLater && !causesOf(definition).includes(typeOf(cause))) continue;
    const planned = await run(cause);
    parts.push(planned.rehearsal);
    waits.push(...player.start(cause, order, planned.waits));
  }
  await timeline.advance(Number.MAX_SAFE_INTEGER);

  const inVain = cancelling.filter(({ rule, key, cause }) =>
    waits.every(
      ({ planned, status, endedBy }) =>
        !(planned.rule === rule && planned.key === key && status === "cancelled" && endedBy?.now === cause.now),
    ),
  );
  return {
    ...combine(parts),
    waits: waits.map(({ planned: { rule, key }, until, status }) => ({
      rule,
      key,
      until: formatInstant(until),
      status,
    })),
    errors,
    notes: [
      ...waits.map((wait) => describeFate(wait, start)),
      ...passedOver,
      ...inVain.map(({ rule, key, cause }) => `${describe(cause, start)} found no open wait of ${rule} for "${key}"`),
    ],
  };
}

/** `standIns` are in the order of time. The last value for a source counts, and of one time that for the item. */
function inputsOf({ replies }: DefinitionTest, standIns: StandIns[]): PlanInputs & ModelInputs {
  const forItem = ({ context, item_context }: StandIns, item: Json): JsonObject[] => [
    context,
    ...item_context.filter((entry) => differences(entry.item, item).length === 0).map((entry) => entry.context),
  ];
  const cure = 'give its value under "context" in the test, or for one item under "item_context"';
  return {
    ...offlineInputs(Object.assign({}, ...standIns.map(({ context }) => context)), cure),
    contextOfItem: (item) => Object.assign({}, ...standIns.flatMap((one) => forItem(one, item))),
    askFor: ({ id }) => givenReply(own(replies, id)),
  };
}

function givenReply(reply: Json | undefined): Ask | undefined {
  if (reply === undefined) return undefined;
  const text = typeof reply === "string" ? reply : JSON.stringify(reply);
  return async () => ({ text, ending: "complete", input_tokens: null, output_tokens: null, ms: 0 });
}

function typeOf(cause: Cause): string {
  return eventsOf(cause).at(-1)?.type ?? cause.kind;
}

function describeTime(at: number, start: number): string {
  return at > start ? `after ${formatDuration(at - start)}` : "at the start";
}

function describe(cause: Cause, start: number): string {
  return `${describeCause(typeOf(cause))} ${describeTime(Date.parse(cause.now), start)}`;
}

function describeFate({ planned: { rule, key }, cause, until, status, endedBy }: PlayedWait, start: number): string {
  const about = `of ${rule}${key === null ? "" : ` for "${key}"`}`;
  if (!endedBy) return `the wait ${about} elapsed ${describeTime(until, start)}, at ${formatInstant(until)}`;
  if (status === "repeat")
    return `${describe(cause, start)} started no wait, as the one ${about} was open and was kept`;
  return `the wait ${about} was ${status} by ${describe(endedBy, start)}`;
}
