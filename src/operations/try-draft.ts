/** `check`, `test`, `simulate` and `backtest` of one pasted definition. It reads nothing but the database. */

import { messageOf, refuse, UserError } from "../common/errors.ts";
import { isJsonObject, type Json, type JsonObject, readJson } from "../common/json.ts";
import { type Catalogue, OWN_SOURCE } from "../language/catalogue.ts";
import type { ActivityDefinition } from "../language/definition.ts";
import { scaffold } from "../language/definitions/scaffold.ts";
import type { DefinitionTest } from "../language/definitions/test-fence.ts";
import { causesOf, hasEvent } from "../language/planning/scope-types.ts";
import type { Problem } from "../language/problem.ts";
import { offlineInputs } from "../language/testing/rehearse.ts";
import { runTest, type TestResult } from "../language/testing/run-test.ts";
import { allActive, checkStandIns, type Simulation, simulateEvent } from "../language/testing/simulate.ts";
import { cancellingTypesOf } from "../language/waits/cancellations.ts";
import { definitionNamed } from "../store/catalogue.ts";
import type { Queries } from "../store/database.ts";
import { latestEvents } from "../store/event-history.ts";
import { envelopeOf } from "../store/events.ts";
import type { Event } from "../store/generated/client.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { checkDrafts, readDrafts } from "./drafts.ts";
import { type EventItem, eventItemOf } from "./events.ts";
import { eventsNamed } from "./explain/explain.ts";
import { backtest, type DefinitionBacktest } from "./history/backtest.ts";
import { readSince } from "./since.ts";

export interface Draft {
  text: string;
  /** Gives the default id. Nothing is read from the server's disk. */
  file: string;
  source: string;
  /** The id of a stored event, or of its delivery. By default the latest event that concerns the definition. */
  event?: string;
  /** How far back the backtest goes. */
  since: string;
  /** JSON with the values that stand in for context sources, by name. */
  context?: string;
}

export const MAX_BACKTEST_EVENTS = 5000;
const EVENTS_OFFERED = 8;
const CURE = 'give its value under "Context"';

/** `not_run` are the tests that need a delivery file. */
export type Tests = { results: TestResult[]; not_run: DefinitionTest[] };
/** `event` is null when no event that concerns the definition is stored. `others` are the latest that do. */
export type ForEvent = { event: EventItem | null; simulation: Simulation | null; others: EventItem[] };

export type Finding =
  | { part: "problems"; problems: Problem[]; definition: ActivityDefinition | null }
  | ({ part: "tests" } & Tests)
  | ({ part: "event" } & ForEvent)
  | { part: "backtest"; backtest: DefinitionBacktest }
  | { part: "event" | "backtest"; refusal: string };

/** Gives each part as soon as it is known, the quick ones first. A definition that cannot be read has only problems. */
export async function* tryDraft(store: CatalogueStore, draft: Draft): AsyncGenerator<Finding> {
  const submission = { files: [{ path: draft.file, content: draft.text }], source: draft.source };
  const { problems } = await checkDrafts(store, submission);
  const { catalogue, reading } = await readDrafts(store, submission);
  const { definition = null, tests = [] } = reading.files[0] ?? {};
  const alone = allActive({ ...catalogue, definitions: new Map(definition ? [[definition.id, definition]] : []) });
  const context = definition ? checkStandIns(readContext(draft.context), "Context", alone, refuse) : {};
  yield { part: "problems", problems, definition };
  if (!definition) return;

  // A test's `delivery` is a path, by which a pasted text could read any file of this machine.
  const needsFile = ({ given }: DefinitionTest): boolean => given.kind === "delivery";
  const results: TestResult[] = [];
  for (const test of tests) if (!needsFile(test)) results.push(await runTest(test, definition, draft.file, catalogue));
  yield { part: "tests", results, not_run: tests.filter(needsFile) };

  const types = [...causesOf(definition).filter(hasEvent), ...cancellingTypesOf(definition.rules)];
  if (types.length > 0 || draft.event) {
    yield await orRefusal("event", async () => ({
      part: "event",
      ...(await forEvent(store.db, alone, types, draft.event, context)),
    }));
  }
  yield await orRefusal("backtest", async () => {
    const request = { ...submission, since: readSince(draft.since), context, maxEvents: MAX_BACKTEST_EVENTS };
    const [result] = (await backtest(store, request)).definitions;
    return { part: "backtest", backtest: result ?? refuse("A sync came in between. Try it again.") };
  });
}

/** A mistake in what one part was asked leaves the other parts as they are. */
function orRefusal(part: "event" | "backtest", find: () => Promise<Finding>): Promise<Finding> {
  return find().catch((error: unknown) => {
    if (error instanceof UserError) return { part, refusal: error.message };
    throw error;
  });
}

function readContext(text = ""): JsonObject {
  let values: Json;
  try {
    values = readJson(text.trim() || "{}");
  } catch (error) {
    refuse(`Context: it is not JSON. ${messageOf(error)}`);
  }
  if (isJsonObject(values)) return values;
  refuse("Context: it must be a JSON object with the value of each context source under its name.");
}

async function forEvent(
  db: Queries,
  catalogue: Catalogue,
  types: string[],
  id: string | undefined,
  context: JsonObject,
): Promise<ForEvent> {
  const latest = await latestEvents(db, types, EVENTS_OFFERED);
  const row = id ? await eventNamed(db, id, types) : latest[0];
  const isWhole = row !== undefined && row.attributes !== null;
  return {
    event: row ? eventItemOf(row) : null,
    simulation: isWhole ? await simulateEvent(catalogue, envelopeOf(row), offlineInputs(context, CURE)) : null,
    others: latest.filter(({ seq }) => seq !== row?.seq).map(eventItemOf),
  };
}

/** Of a delivery's several events, it prefers one of these types. */
async function eventNamed(db: Queries, id: string, types: string[] = []): Promise<Event> {
  const events = await eventsNamed(db, id.trim());
  const event = events.find(({ type }) => types.includes(type)) ?? events[0];
  if (event) return event;
  throw new UserError(`No stored event or delivery has the id ${id}.`, "not_found");
}

/** What to start from: a synced definition's file, or else a new one, for the event's type if there is an event. */
export async function firstDraft(
  { db, catalogues }: CatalogueStore,
  from: { definition?: string; event?: string },
): Promise<Pick<Draft, "text" | "file" | "source">> {
  const catalogue = await catalogues.latest();
  if (from.definition === undefined) {
    const event = from.event === undefined ? undefined : (await eventNamed(db, from.event)).type;
    return { text: scaffold("draft", { event }, catalogue), file: "draft.md", source: OWN_SOURCE };
  }
  const { id, file, source } = definitionNamed(catalogue, from.definition);
  const kept = await db.definitionText.findUnique({ where: { id } });
  if (kept) return { text: kept.text, file, source };
  throw new UserError(`The text of ${id} is known only once this release has synced its file. Paste it.`, "not_found");
}
